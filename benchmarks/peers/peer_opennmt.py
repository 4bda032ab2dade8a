"""OpenNMT-py's side of `peer.py`. It runs in the peers' environment, and prints one JSON line."""

import json
import os

from onmt import opts
from onmt.bin.train import train
from onmt.inference_engine import InferenceEnginePY
from onmt.trainer import Trainer
from onmt.utils.parse import ArgumentParser
from peer_common import Peer

REFERENCE = (
    "-word_vec_size 128 -hidden_size 256 -global_attention general -dropout 0.2 -batch_size 1050"
    " -learning_rate 0.002 -encoder_type brnn -layers 1 -input_feed 1 -optim adam"
    " -batch_type tokens -num_workers 0 -normalization tokens -bucket_size 29000"
    " -train_steps 100000 -save_checkpoint_steps 0 -report_every 100000 -seed 1"
)


class OpenNMT(Peer):
    trainer_class, step_method = Trainer, "_gradient_accumulation"
    token_count = "n_words"

    def train(self):
        parser = ArgumentParser()
        opts.train_opts(parser)
        vocabulary = str(self.folder / "vocabulary")
        paths = ["-data", json.dumps({"corpus_1": self.corpus})]
        paths += ["-save_model", str(self.folder / "opennmt")]
        paths += ["-src_vocab", vocabulary, "-tgt_vocab", vocabulary]
        train(parser.parse_args(paths + REFERENCE.split()))

    def save(self, trainer, step):
        trainer.model_saver.save(step)
        (self.folder / f"opennmt_step_{step}.pt").replace(self.folder / "opennmt.pt")

    def load(self, beam, batch_tokens):
        parser = ArgumentParser()
        opts.translate_opts(parser)
        flags = f"-beam_size {beam} -batch_size {batch_tokens} -batch_type tokens -src unused"
        paths = ["-model", str(self.folder / "opennmt.pt"), "-output", os.devnull]
        options = parser.parse_args([*paths, *flags.split(), "-max_length_ratio", "2"])
        ArgumentParser.validate_translate_opts(options)
        ArgumentParser._get_all_transform_translate(options)
        engine = InferenceEnginePY(options)
        self._apply_precision(engine.translator.model)
        return lambda lines: engine.infer_list(lines)[-1]


if __name__ == "__main__":
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # its checkpoints hold pickled options
    OpenNMT.main()
