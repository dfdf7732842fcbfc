"""--distributed under the real Open MPI and Slurm, in namespaces whose only network is their own loopback."""

import os
import shlex
import shutil
import subprocess

import pytest
from commands import BUILD, ROOT
from corpora import Job, random_texts, write_corpus

ISOLATED = ["unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc"]
PATH = f"{BUILD / 'bin'}:{os.environ['PATH']}:/usr/sbin"
TEXTS = random_texts(2000)


def run_isolated(needs, folder, *command):
    if not shutil.which(needs, path=PATH) or subprocess.run([*ISOLATED, "true"]).returncode != 0:
        pytest.skip(f"needs {needs}, and the right to make namespaces")
    done = subprocess.run(
        [*ISOLATED, *command],
        cwd=folder,
        env={"PATH": PATH, "HOME": str(folder)},
        timeout=120,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_mpirun(tmp_path):
    job = Job(tmp_path, write_corpus(tmp_path / "in.jsonl", TEXTS))
    mpirun = "mpirun --allow-run-as-root --oversubscribe --bind-to none -n 3"
    script = f"ip link set lo up && hostname localhost && {mpirun} {shlex.join(job.command('--distributed'))}"
    output = run_isolated("mpirun", tmp_path, "bash", "-c", script)
    assert output.count("  read ") == 3 and "share is done" in output
    job.check(TEXTS)
    job.check_tidy()


def test_srun_and_a_job_array_with_a_failed_element(tmp_path):
    step = Job(tmp_path / "step", write_corpus(tmp_path / "good.jsonl", TEXTS))
    array = Job(
        tmp_path / "array", write_corpus(tmp_path / "bad.jsonl", [*TEXTS[:1000], None, *TEXTS[1000:]])
    )
    sample = shlex.join(map(str, [ROOT / "samples/preprocess.sbatch", *array.arguments]))
    script = f"""set -e
        srun -n 3 {shlex.join(step.command("--distributed"))}
        sbatch --wait --array=1-3 --output=first-%a.log {sample} && exit 1
        test ! -e {shlex.quote(str(array.prefix()))}.idx
        sbatch --wait --array=2 --output=again.log {sample} --on-error skip"""
    cluster = ROOT / "tests/support/one_node_cluster.sh"
    output = run_isolated("slurmctld", tmp_path, cluster, tmp_path / "slurm", "bash", "-c", script)
    assert output.count("  read ") == 3 and "share is done" in output
    step.check(TEXTS)
    assert "bad.jsonl:1001: " in (tmp_path / "first-2.log").read_text()
    assert "share is done" in (tmp_path / "first-3.log").read_text()
    assert "resumed" in (tmp_path / "again.log").read_text()
    array.check(TEXTS)
