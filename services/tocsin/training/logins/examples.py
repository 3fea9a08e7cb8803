"""What the shipped `login` model learns from."""

from itertools import product

import numpy as np

from tocsin.events.logins import SUCCESS
from tocsin.training.labels import UNSCORED
from tocsin.training.logins.attacks import TAKEOVERS
from tocsin.training.logins.people import Site
from tocsin.training.logins.simulation import ORDINARY, simulate
from tocsin.training.logins.world import COUNTRIES
from tocsin.training.logs import Log, with_population

USERS, DAYS, TAKEOVERS_OF_EACH_KIND = 500, 45, 250
# The evaluation's seeds start at 0.
FIRST_SEED = 1 << 32
# What a site's log records besides addresses: devices, browsers, places and ASNs.
_RECORDED = ["dbpa", "dbpa", "bpa", "pa", "dpa", "dp", "dbp", "db", ""]


def simulated_sites() -> list[Log]:
    """Each sort of site once with its population known, and once without."""
    logs = []
    for number, (recorded, is_counted) in enumerate(product(_RECORDED, (False, True))):
        site = Site(COUNTRIES[number % 5], (0.7, 0.0, 0.4)[number % 3], *(part in recorded for part in "dbpa"))
        attacks = dict.fromkeys(TAKEOVERS, TAKEOVERS_OF_EACH_KIND)
        simulated = simulate(USERS, DAYS, attacks, site=site, seed=FIRST_SEED + number)
        batch = simulated.batch()
        log = Log(
            f"site {number + 1}",
            batch,
            np.where(batch.events["outcome"] == SUCCESS, simulated.attacks != ORDINARY, UNSCORED),
        )
        logs += with_population([log]) if is_counted else [log]
    return logs
