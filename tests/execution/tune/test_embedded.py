import contextlib
import ipaddress
import json
import os
import signal

import psutil
import pytest
from helpers import run_study, wait_for
from services import is_alive, start_study

from study.store.store import Store

pytestmark = pytest.mark.ray


def is_loopback(address):
    found = ipaddress.ip_address(address.ip)
    return (getattr(found, "ipv4_mapped", None) or found).is_loopback


def test_a_study_stays_on_loopback_stops_cleanly_and_resumes(sweep, check_equal_to_unbroken):
    (home := sweep / "home").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    env["HOME"] = str(home)
    for stop in (
        lambda pid: os.killpg(pid, signal.SIGINT),
        lambda pid: os.kill(pid, signal.SIGTERM),
    ):
        before = set(sweep.glob("runs/checkpoints/*/0*"))
        driver = start_study(sweep, "run", "sweep.yaml", "--json", env=env)
        wait_for(lambda before=before: set(sweep.glob("runs/checkpoints/*/0*")) - before)
        family, addresses = driver.children(recursive=True), []
        for process in [driver, *family]:
            with contextlib.suppress(psutil.Error):
                addresses += [a for c in process.net_connections() for a in (c.laddr, c.raddr) if a]
        stop(driver.pid)
        out, err = driver.communicate()
        assert driver.returncode == 130, err
        assert len(addresses) > 10
        assert [address for address in addresses if not is_loopback(address)] == []
        assert [process for process in family if is_alive(process)] == []
        assert "unfinished" in (sweep / json.loads(out)["report"]).read_text()
    done = run_study(sweep, "run", "sweep.yaml", "--json", env=env)
    counts = json.loads(done.stdout)
    assert (done.returncode, counts["trained"] + counts["reused"]) == (0, 6)
    assert "best so far" in done.stderr
    assert not any(noise in done.stderr for noise in ("ray", "Ray", "pid=", "Traceback", "\x1b"))
    check_equal_to_unbroken(Store(sweep / "runs"))
    assert {path.name for path in home.iterdir()} <= {".cache", ".config"}  # matplotlib's
    assert json.loads(run_study(sweep, "run", "sweep.yaml", "--json").stdout) == counts | {
        "trained": 0,
        "reused": 6,
    }


def test_an_address_where_nothing_answers(cli, tiny):
    from services import free_port

    reply = cli("run", tiny(), "--address", f"127.0.0.1:{free_port()}")
    assert (reply.status, "No Ray cluster answers" in reply.err) == (1, True)
