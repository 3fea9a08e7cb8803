"""Logins, seen from the account, from the address and across the site."""

import math

from tocsin.detectors.contract import View
from tocsin.detectors.logins import familiarity, keys, site_fold, source_fold, typing_fold, user_fold
from tocsin.detectors.logins.site import SiteDetector
from tocsin.detectors.logins.source import SourceDetector
from tocsin.detectors.logins.typing import TypingDetector, are_typed
from tocsin.detectors.logins.user import UserDetector
from tocsin.detectors.subjects import source_hashes, user_hashes
from tocsin.events import LOGIN

USER = View(
    "logins",
    "logins-user",
    LOGIN,
    user_hashes,
    UserDetector,
    user_fold.FEATURES,
    "login",
    tuple(familiarity.DESCRIPTIONS),
    false_positives=0.003,
    selects=keys.name_an_account,
    census=familiarity.census,
    census_features={name: math.nan for name in familiarity.DESCRIPTIONS if name.endswith("_crowd")},
)
SOURCE = View(
    "logins",
    "logins-source",
    LOGIN,
    source_hashes,
    SourceDetector,
    source_fold.FEATURES,
    selects=keys.are_attempts,
)
SITE = View(
    "logins",
    "logins-site",
    LOGIN,
    keys.site_hashes,
    SiteDetector,
    site_fold.FEATURES,
    selects=keys.are_named_attempts,
    reads_texts=False,
)
TYPING = View("logins", "logins-typing", LOGIN, user_hashes, TypingDetector, typing_fold.FEATURES, selects=are_typed)
VIEWS = USER, SOURCE, SITE, TYPING
