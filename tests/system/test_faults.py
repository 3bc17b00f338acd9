"""Clients, links, workers and servers that fail."""

import os
import random
import signal
import subprocess
import threading
import time

import pytest
from harness import BUILD, PATIENCE, wait_until
from shared_node import ENDLESS, MIB, PUPPET_VARIABLE, Puppet, is_alive, mixed, run_tiny


def start_endless(node, *options):
    """Returns `telekern run` and its worker's process id."""
    node.admin.write("spin.cu", ENDLESS)
    process = node.admin.start("run", "spin.cu", "-n", 1, *options, "--", "zeros:i32:1")
    node.cleanup.callback(process.kill)
    (session,) = wait_until(
        lambda: [s for s in node.sessions().values() if s["memory_bytes"]], "the run"
    )
    return process, session["worker_pid"]


@pytest.fixture
def on_socket(start_node, tmp_path_factory):
    return lambda *more: start_node("--listen", f"unix:{tmp_path_factory.mktemp('s')}/s", *more)


@pytest.mark.usefixtures("carrier")
def test_ctrl_c_ends_an_endless_kernel(start_node):
    node = start_node("--grace-time", "1h")
    process, worker = start_endless(node)
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE) == -signal.SIGINT
    wait_until(lambda: not is_alive(worker), "the worker's end")
    run_tiny(node.admin)


@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.usefixtures("carrier")
def test_a_dead_clients_memory_and_device_are_freed(start_node, on_socket, is_local):
    node = on_socket() if is_local else start_node("--grace-time", "0.2")
    puppet = node.puppet()
    puppet("allocate", 32 * MIB)
    used = sum(device["memory_used_bytes"] for device in node.status()["devices"])
    assert used == 32 * MIB + PUPPET_VARIABLE
    worker = node.sessions()[puppet.session]["worker_pid"]
    puppet("spin")
    puppet.send("fill", 1)
    puppet.kill()
    node.await_no_sessions()
    assert {(d["memory_used_bytes"], d["sessions"]) for d in node.status()["devices"]} == {(0, 0)}
    assert not is_alive(worker) or worker in node.daemon.children()


@pytest.mark.usefixtures("carrier")
def test_a_killed_worker_fails_its_own_session(start_node):
    node = start_node()
    victim, bystander = node.puppet(), node.puppet()
    os.kill(node.sessions()[victim.session]["worker_pid"], signal.SIGKILL)
    assert "the worker was ended by signal 9" in victim.attempt("wait")
    bystander("mix", 5)
    assert bystander("state") == mixed(5)


@pytest.fixture
def cabled(start_node):
    def connect(*options):
        node = start_node(*options)
        cable, cli = node.through_cable()
        return node, cable, node.puppet(cli)

    return connect


@pytest.mark.usefixtures("carrier")
def test_each_command_runs_once_however_often_the_link_is_cut(cabled):
    node, cable, puppet = cabled("--grace-time", "2m")
    puppet("allocate", 2 * MIB)
    chance = random.Random(1)
    for turn in range(1, 16):
        cut = threading.Timer(chance.uniform(0, 0.02), cable.cut)
        cut.start()
        puppet("mix", 500)
        puppet("fill", turn)
        assert puppet("differences", turn) == 0
        assert puppet("state") == mixed(500 * turn)
        cut.join()
        wait_until(lambda: cable.ends, "a new connection")
    assert node.metric("sessions_resumed_total") > 0
    assert node.metric("sessions_opened_total") == 1


def test_a_fault_while_the_link_is_down_is_reported_afterwards(cabled):
    node, cable, puppet = cabled("--grace-time", "2m")
    worker = node.sessions()[puppet.session]["worker_pid"]
    cable.is_plugged = False
    cable.cut()
    wait_until(lambda: node.sessions()[puppet.session]["state"] == "disconnected", "the cut")
    os.kill(worker, signal.SIGKILL)
    node.await_no_sessions()
    cable.is_plugged = True
    assert "signal 9" in puppet.attempt("wait")


def test_a_link_that_stays_down_ends_the_session_at_both_ends(cabled):
    node, cable, puppet = cabled("--grace-time", "0.5")
    cable.is_plugged = False
    cable.cut()
    answer = puppet.attempt("wait")
    assert answer.startswith("TK_ERROR_UNREACHABLE") and "tried for 0.5 s" in answer
    node.await_no_sessions()


def test_a_restarted_server_does_not_mistake_an_old_session_for_a_new_one(cabled):
    node, cable, old = cabled("--grace-time", "2m")
    cable.is_plugged = False
    node.daemon.stop(signal.SIGKILL)
    node.daemon.start()
    new = node.puppet()
    assert new.session == old.session
    cable.is_plugged = True
    assert "no longer has the session" in old.attempt("wait")
    new("wait")


def test_two_hosts_with_a_link_that_goes_silent_and_heals(cluster, tmp_path):
    options = "--state-dir", "state", "--listen", "0.0.0.0", "--grace-time", "2m"
    cluster.start("node1", "telekernd", *options, cwd=tmp_path)
    cluster.start("node2", "telekernd", "--state-dir", "default", cwd=tmp_path)
    for state in "state", "default":
        wait_until((tmp_path / state / "connect").exists, "telekernd")

    text = (tmp_path / "default/connect").read_text()
    (tmp_path / "far.connect").write_text(text.replace("127.0.0.1", "node2"))
    cluster.run("login", "telekern", "devices", "--server=far.connect", cwd=tmp_path, status=4)

    server = {"cwd": tmp_path, "variables": {"TELEKERN_SERVER": "state/connect"}}
    puppet = Puppet(cluster.start("login", BUILD / Puppet.PROGRAM, stdin=subprocess.PIPE, **server))
    puppet("mix", 1000)
    cluster.run("login", "ip", "link", "set", "eth0", "down", cwd=tmp_path)
    puppet("mix", 1000)
    puppet.send("state")

    def has_noticed():
        time.sleep(0.5)
        return "disconnected" in cluster.run("node1", "telekern", "status", **server).stdout

    wait_until(has_noticed, "the server to notice")
    cluster.run("login", "ip", "link", "set", "eth0", "up", cwd=tmp_path)
    assert puppet.value(puppet.answer()) == mixed(2000)


@pytest.mark.parametrize("is_local", [True, False])
@pytest.mark.usefixtures("carrier")
def test_a_killed_server_is_status_4_and_takes_its_workers_along(start_node, on_socket, is_local):
    node = on_socket() if is_local else start_node("--grace-time", "0.5")
    process, worker = start_endless(node)
    node.daemon.stop(signal.SIGKILL)
    assert process.wait(PATIENCE) == 4
    assert "cannot reach the server" in process.stderr.read()
    wait_until(lambda: not is_alive(worker), "the worker's end")
    node.admin("devices", status=4)


def test_a_frozen_server_is_status_4(start_node):
    node = start_node("--grace-time", "0.5")
    process, _ = start_endless(node)
    node.daemon.process.send_signal(signal.SIGSTOP)
    node.cleanup.callback(node.daemon.process.send_signal, signal.SIGCONT)
    newcomer = node.admin.start("devices")
    assert (process.wait(PATIENCE), newcomer.wait(PATIENCE)) == (4, 4)
    assert "connection file" not in newcomer.communicate()[1]


def test_tls_works_while_a_program_exits(start_node):
    """gRPC's threads use it then, as when they dial a frozen server once more."""
    admin = start_node().admin
    first = admin("devices", "--json").json()[0]["id"]
    assert admin(program="tests/bin/system_at_exit").out.split() == [first, first]


@pytest.mark.usefixtures("carrier")
def test_sigterm_lets_sessions_finish_and_opens_no_more(start_node):
    node = start_node("--drain-time", "10m")
    puppet = node.puppet()
    node.daemon.process.terminate()
    wait_until(lambda: "draining" in node.log(), "the drain")
    assert "shutting down" in run_tiny(node.admin, status=4).err
    puppet("mix", 4)
    assert puppet("state") == mixed(4)
    puppet.finish()
    assert node.daemon.process.wait(PATIENCE) == 0
    assert "is not running" in node.admin("devices", status=4).err


def test_a_hangup_stops_the_server_cleanly_unless_it_is_ignored(start_node):
    earlier = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        under_nohup = start_node()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        plain = start_node()
    finally:
        signal.signal(signal.SIGHUP, earlier)
    under_nohup.daemon.process.send_signal(signal.SIGHUP)
    assert plain.daemon.stop(signal.SIGHUP) == 0
    assert not (plain.daemon.state / "connect").exists()
    under_nohup.admin("devices")


def test_draining_has_a_deadline(start_node):
    node = start_node("--drain-time", "0.2")
    process, worker = start_endless(node)
    assert node.daemon.stop() == 0
    assert not is_alive(worker)
    assert process.wait(PATIENCE) == 4
