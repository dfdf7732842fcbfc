"""Writers on sshfs, which caches names and attributes, has times in whole seconds, keeps locks within one
mount, and reports most failures as "not permitted". The SFTP server is a child process, with no network."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from corpora import Job, check_dataset, jsonl, random_texts, write_corpus

SERVER = Path("/usr/lib/openssh/sftp-server")
NAME = "c_text_document"
KINDS = {
    "default": [],
    "no hard links": ["disable_hardlink"],
    "long caches": ["dcache_timeout=3600", "attr_timeout=3600", "entry_timeout=3600"],
    "rename workaround": ["workaround=rename"],
}


@pytest.fixture
def mount(tmp_path):
    """Gives a function that mounts tmp_path/server once more."""
    if not SERVER.exists() or not shutil.which("sshfs"):
        pytest.skip("needs sshfs and OpenSSH's SFTP server")
    (tmp_path / "server").mkdir()
    script = tmp_path / "ssh"
    script.write_text(f"#!/bin/sh\nexec {SERVER}\n")
    script.chmod(0o755)
    mounted = []

    def mount_once(*options):
        folder = tmp_path / f"mount{len(mounted)}"
        folder.mkdir()
        settings = ",".join([f"ssh_command={script}", *options])
        command = ["sshfs", "-o", settings, f"local:{tmp_path}/server", folder]
        if subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode != 0:
            pytest.skip("cannot make a FUSE mount here")
        mounted.append(folder)
        return folder

    yield mount_once
    for folder in mounted:
        subprocess.run(["fusermount3", "-u", "-z", folder], check=True)


def job_in(folder, tmp_path, texts):
    return Job(folder, write_corpus(tmp_path / "in.jsonl", texts))


@contextmanager
def waiting_writer(folder, server):
    """A job that holds the lease while it waits for its input."""
    with subprocess.Popen(
        Job(folder, "-").command(), stdin=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            while not list(server.glob(f"out/{NAME}.dcp/work/*/*/lease/*")):
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rival_on", ["the same mount", "another mount", "the server"])
def test_a_living_writer_keeps_its_lease_and_a_dead_one_loses_it_at_once(tmp_path, mount, kind, rival_on):
    server, folder = tmp_path / "server", mount(*KINDS[kind])
    places = {"the same mount": folder, "another mount": mount(*KINDS[kind]), "the server": server}
    rival = job_in(places[rival_on], tmp_path, ["rival"])
    with waiting_writer(folder, server) as writer:
        assert f"another job is writing here (process {writer.pid}" in rival.error(timeout=60)
    # The rival's mount now remembers an owner that the next writer replaces.
    shutil.rmtree(folder / f"out/{NAME}.dcp/work")
    with waiting_writer(folder, server) as writer:
        assert f"(process {writer.pid}" in rival.error(timeout=60)
    rival.run(timeout=60)
    check_dataset(server / "out" / NAME, ["rival"])


@pytest.mark.parametrize("kind", KINDS)
def test_a_writer_that_lost_its_lease_publishes_nothing(tmp_path, mount, kind):
    server, folder = tmp_path / "server", mount(*KINDS[kind])
    with waiting_writer(folder, server) as writer:
        [owner] = folder.glob(f"out/{NAME}.dcp/lease/*")
        owner.stat()
        (server / owner.relative_to(folder)).unlink()
        assert b"took this output over" in writer.communicate(jsonl(["late"]), timeout=60)[1]
    assert not (server / f"out/{NAME}.idx").exists()


def test_another_hosts_lease_is_aged_by_the_server_and_not_by_the_cache(tmp_path, mount):
    folder = mount(*KINDS["long caches"])
    owner = tmp_path / f"server/out/{NAME}.dcp/lease/owner"
    owner.parent.mkdir(parents=True)
    owner.write_text("1 another-boot 77 node9 -\n")
    os.utime(owner, (time.time() - 100,) * 2)
    (folder / owner.relative_to(tmp_path / "server")).stat()
    job = job_in(folder, tmp_path, ["a"])
    os.utime(owner)
    assert "process 77 on node9" in job.error()
    os.utime(owner, (time.time() - 100,) * 2)
    job.run()
    job.check(["a"])


def test_a_suspended_writer_on_this_host_keeps_its_lease_however_old(tmp_path, mount):
    server = tmp_path / "server"
    with waiting_writer(mount(), server) as writer:
        writer.send_signal(signal.SIGSTOP)
        [owner] = server.glob(f"out/{NAME}.dcp/lease/*")
        os.utime(owner, (0, 0))
        assert "Wait for it" in job_in(mount(), tmp_path, ["a"]).error()


@pytest.mark.parametrize("kind", ["default", "no hard links"])
def test_tasks_on_mounts_of_their_own_agree_on_one_plan(tmp_path, mount, kind):
    texts = random_texts(2000)
    corpus = write_corpus(tmp_path / "in.jsonl", texts)
    jobs = [Job(mount(*KINDS[kind]), corpus) for _ in range(4)]
    commands = [job.command("--task-index", i, "--task-count", 4) for i, job in enumerate(jobs)]
    tasks = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for command in commands
    ]
    for task in tasks:
        errors = task.communicate(timeout=120)[1]
        assert task.returncode == 0, errors
    check_dataset(tmp_path / "server/out" / NAME, texts)
