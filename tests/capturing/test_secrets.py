import re

from tests.capturing.support import OFF, ONE, turns
from tests.support import wait_for
from tests.support.provider import Say

OLD, NEW = ("-".join(("made", "up", name)) for name in ("old", "new"))


def restart(gateway, **changes):
    gateway.write_config(**changes)
    return gateway


def test_a_changed_secret_is_refused_until_the_old_one_is_listed_and_then_its_marks_count(
    start_gateway, store_settings
):
    gateway = start_gateway(secret=OLD, **store_settings).consent()
    gateway.chat("By its words", headers=OFF)
    gateway.chat("By its id", headers=OFF | ONE)
    gateway.trace(gateway.chat("Before the change", user="ana"))
    gateway.stop()

    for words in (["serve"], ["erase", "--user", "ana", "--yes"]):
        refused = restart(gateway, secret=NEW).run(*words, timeout=60)
        assert refused.returncode and "previous_secrets" in refused.stderr
        assert not re.search(f"{OLD}|{NEW}|Traceback", refused.stderr)

    restart(gateway, previous_secrets=[OLD]).start()
    gateway.chat(turns("By its words", Say().text, "And now?"))
    gateway.chat(headers=ONE)
    gateway.wait_count("skipped_total", 2, reason="opted_out")
    assert gateway.run("erase", "--user", "ana", "--yes").returncode == 0
    gateway.chat(turns("Before the change", Say().text, "And now?"), user="ana")
    gateway.wait_count("skipped_total", 1, reason="erased")
    assert gateway.json("traces", "list") == []


def test_a_generated_secret_needs_no_listing_and_a_lost_one_can_be_given_up(start_gateway):
    gateway = start_gateway().consent()
    gateway.chat(headers=OFF | ONE)
    gateway.stop()
    restart(gateway, secret=OLD).start()
    wait_for(lambda: gateway.count("redactor_ready"))
    gateway.stop()
    [lost] = re.findall(r"lost-\w+", restart(gateway, secret=NEW).run("serve", timeout=60).stderr)
    restart(gateway, previous_secrets=lost).start()
    gateway.chat(headers=ONE)
    gateway.wait_count("skipped_total", 1, reason="opted_out")
