#!/bin/bash
#SBATCH --job-name=dcp-preprocess
#SBATCH --array=0-7
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --output=dcp-preprocess-%A-%a.log
#
# Tokenizes a corpus with a Slurm job array. The arguments are those of dcp-preprocess, which must be on PATH:
#
#   sbatch --array=0-31 --cpus-per-task=16 --mem=4G samples/preprocess.sbatch \
#       --input /data/web --tokenizer-model /models/qwen3 --append-eod --output-prefix /data/tokens/web
#
# The elements need not run at the same time, and the last to finish publishes the dataset. After a failure or
# the time limit, submit the same command again: finished elements end at once, and the others go on from their
# checkpoints. exec lets Slurm's SIGTERM reach dcp-preprocess, which then stores one.
exec dcp-preprocess --distributed "$@"
