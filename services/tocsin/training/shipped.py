"""Rebuilding the bundles that Tocsin ships, from the public data."""

from pathlib import Path

import numpy as np

from tocsin.config import Settings
from tocsin.engine.bundles import Bundle
from tocsin.engine.models import MODELS
from tocsin.formats import kdd
from tocsin.training import kdd_data
from tocsin.training.bundling import require_vacant
from tocsin.training.captures import load_captures
from tocsin.training.clicks.shipped import train_shipped
from tocsin.training.examples import Examples
from tocsin.training.logins.examples import simulated_sites
from tocsin.training.logs import examples_of
from tocsin.training.pipeline import Plan, train
from tocsin.training.results import Track
from tocsin.training.vitals import shipped as vitals

FLOW_PLAN = Plan(
    private=False,
    notes=[
        "Scores a flow from 0 (benign) to 1 (attack), from the flow itself and what its source has just been "
        "doing. It sees no address, port number, clock or direction. `make models` rebuilds it.",
        "It has learnt scans and failed calls to a controller, mostly from one laboratory, and misses control "
        "traffic that connects. Logs that show one direction, such as AWS's, lack some of its features.",
        "Data: IoT-23 (Parmisano, Garcia and Erquiaga), CTU-SME-11 and the CTU normal and malware captures, by "
        "the Stratosphere Laboratory of CTU in Prague, with the publishers' labels; the APT29 detection "
        "hackathon of Open Threat Research, whose attack flows are model-labelled by target address; and a "
        "workstation capture by the SIMIR project of GT-IoTEdu, presumed benign.",
    ],
)
LOGIN_PLAN = Plan(
    private=False,
    methods=["boosting"],
    notes=[
        "Scores a login from 0 (the owner) to 1 (someone else), from how usual its address, network, provider, "
        "country, device, browser and hour are for the user and, where a bundle carries a population, for all "
        "users. It sees none of the values themselves. `make models` rebuilds it.",
        "ALL OF ITS DATA IS SIMULATED, since no public set has real logins with labelled takeovers. The figures "
        "below say how well it has learnt the simulator, and nothing of real users. Calibrate it to yours with "
        "`tocsin train`.",
    ],
)
KDD_PLAN = Plan(
    private=False,
    methods=["forest"],  # The best macro-F1 on a validation part of the training rows. Speed matters little here.
    balance="mild",
    notes=[
        "Sorts a KDD connection record into normal, DoS, probe, R2L or U2R. It is used for KDD records only. "
        "`make models` rebuilds it.",
        "The traffic was simulated in 1998, and says little about any network today. The file runs attack by "
        "attack, so later rows often hold attacks that earlier ones do not.",
        "Data: the distinct rows of the KDD Cup 1999 10% file, by Stolfo and Lee from DARPA's 1998 evaluation, "
        "as the UCI KDD Archive publishes it.",
    ],
)


def kdd_examples(records: kdd_data.Records) -> Examples:
    return Examples(MODELS[kdd.NAME], records.matrix, records.labels, np.full(len(records.labels), ""))


def rebuild(data: Path, out: Path, track: Track) -> list[Bundle]:
    for name in MODELS:
        require_vacant(out / name)
    settings = Settings.model_construct()  # The defaults, whatever the environment says.
    flows = examples_of(load_captures(data, settings), settings)
    records = kdd_examples(kdd_data.load(data / kdd_data.TRAINING_FILE).distinct())
    jobs = (flows, FLOW_PLAN), (records, KDD_PLAN), (examples_of(simulated_sites(), settings), LOGIN_PLAN)
    bundles = [train(examples, plan, out / examples.model.name, track)[0] for examples, plan in jobs]
    return [*bundles, train_shipped(data, out / "click", track), *vitals.rebuild(data, out, track)]
