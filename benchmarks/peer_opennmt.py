"""OpenNMT-py's side of `peer.py`. It runs in its own environment, and prints one JSON line."""

import json
import os
import resource
import sys
import time
from pathlib import Path

import sacrebleu
import torch
from onmt import opts
from onmt.bin.train import train
from onmt.inference_engine import InferenceEnginePY
from onmt.trainer import Trainer
from onmt.utils.parse import ArgumentParser

REFERENCE = (
    "-word_vec_size 128 -hidden_size 256 -global_attention general -dropout 0.2 -batch_size 1050"
    " -learning_rate 0.002"
)
# As much of our recipe as it can express: it has no linear decay to zero, and no scaled embeddings.
# Its halvings start later than our decay: from step 1,400, they left it at 28.6 BLEU for good.
OUR_RECIPE = (
    "-word_vec_size 128 -hidden_size 128 -global_attention dot -dropout 0.1 -batch_size 600"
    " -share_decoder_embeddings -param_init 0 -param_init_glorot -label_smoothing 0.1"
    " -learning_rate 0.005 -adam_beta2 0.98 -start_decay_steps 2400 -decay_steps 600"
)
RECIPES = {"reference": REFERENCE, "defaults": OUR_RECIPE}


class Enough(Exception):
    pass


def translate(folder, model, beam, batch_tokens=2048):
    parser = ArgumentParser()
    opts.translate_opts(parser)
    flags = f"-beam_size {beam} -batch_size {batch_tokens} -batch_type tokens -max_length_ratio 2"
    paths = ["-model", str(model), "-src", "unused", "-output", str(folder / "opennmt.output")]
    options = parser.parse_args(paths + flags.split())
    ArgumentParser.validate_translate_opts(options)
    ArgumentParser._get_all_transform_translate(options)
    engine = InferenceEnginePY(options)
    sources = (folder / "valid.source").read_text().splitlines()
    started = time.process_time()
    _, found = engine.infer_list(sources)
    seconds = time.process_time() - started
    texts = [best[0].replace(" ", "").replace("▁", " ").strip() for best in found]
    references = (folder / "valid.reference").read_text().splitlines()
    bleu = sacrebleu.corpus_bleu(texts, [references]).score
    return {"sentences_per_second": len(sources) / seconds, "bleu": bleu}


def run_training(folder, after_step):
    """Calls `after_step(trainer, step, tokens, cpu_seconds)`, whose own time is not counted."""
    corpus = {"path_src": str(folder / "train.source"), "path_tgt": str(folder / "train.target")}
    parser = ArgumentParser()
    opts.train_opts(parser)
    shared = (
        "-encoder_type brnn -layers 1 -input_feed 1 -optim adam -batch_type tokens -num_workers 0"
        " -normalization tokens -bucket_size 29000 -train_steps 100000 -save_checkpoint_steps 0"
        " -report_every 100000 -seed 1"
    )
    vocabulary = str(folder / "vocabulary")
    paths = ["-data", json.dumps({"corpus_1": corpus}), "-save_model", str(folder / "opennmt")]
    paths += ["-src_vocab", vocabulary, "-tgt_vocab", vocabulary]
    step_once, clock = Trainer._gradient_accumulation, {}

    def timed_step(trainer, batches, normalization, totals, report):
        clock.setdefault("started", time.process_time())
        step_once(trainer, batches, normalization, totals, report)
        paused = time.process_time()
        step = trainer.optim.training_step - 1
        after_step(trainer, step, totals.n_words, paused - clock["started"])
        clock["started"] += time.process_time() - paused

    Trainer._gradient_accumulation = timed_step
    try:
        train(parser.parse_args(paths + f"{shared} {RECIPES[folder.name]}".split()))
    except Enough as result:
        return result.args[0]


def training(folder, warmup, steps):
    marks = {}

    def after_step(trainer, step, tokens, seconds):
        marks[step] = tokens, seconds
        if step == warmup + steps:
            raise Enough(
                {
                    "tokens_per_second": (tokens - marks[warmup][0]) / (seconds - marks[warmup][1]),
                    "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
                }
            )

    return run_training(folder, after_step)


def learning(folder, goal, most_tokens):
    def after_step(trainer, step, tokens, seconds):
        if step % 150 == 0:
            trainer.model_saver.save(step)
            model = (folder / f"opennmt_step_{step}.pt").replace(folder / "opennmt.pt")
            bleu = translate(folder, model, beam=1)["bleu"]
            if bleu >= goal or tokens > most_tokens:
                raise Enough({"tokens": tokens, "bleu": bleu, "reached": bleu >= goal})

    return run_training(folder, after_step)


def decoding(folder, **search):
    return translate(folder, folder / "opennmt.pt", **search)


if __name__ == "__main__":
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # its checkpoints hold pickled options
    torch.set_num_threads(1)
    measure = {"learning": learning, "training": training, "decoding": decoding}
    print(json.dumps(measure[sys.argv[1]](Path(sys.argv[2]), **json.loads(sys.argv[3]))))
