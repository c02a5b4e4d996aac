from tests.chaos.rig import Rig

# `make chaos` has the others too, which take longer or need a disk of their own.
SHORT = [
    "kill the gateway",
    "the provider sends rubbish",
    "tear the journal's tail",
    "damage the indexes",
    "kill the agents",
]


def test_the_promises_hold_under_faults(tmp_path, server, sandbox):
    with Rig(tmp_path, server) as rig:
        outcomes = [rig.strike(name, seed) for seed, name in enumerate(SHORT)]
    assert outcomes[0]["hit"] and {each["job"] for each in outcomes} > {"workflow"}
