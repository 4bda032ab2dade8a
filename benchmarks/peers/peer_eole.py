"""Eole's side of `peer.py`. It runs in the peers' environment, and prints one JSON line."""

from eole.bin.run.train import train
from eole.config.run import PredictConfig, TrainConfig
from eole.inference_engine import InferenceEnginePY
from eole.trainer import Trainer
from peer_common import Peer

REFERENCE = {
    "architecture": "custom",  # "rnn" would make the encoder one-way
    "layers": 1,
    "hidden_size": 256,
    "input_feed": 1,
    "embeddings": {"word_vec_size": 128, "position_encoding_type": None},
    "encoder": {"encoder_type": "brnn"},
    "decoder": {"decoder_type": "rnn", "global_attention": "general"},
}
TRANSFORMER = {
    "architecture": "transformer",
    "hidden_size": 128,
    "layers": 4,
    "heads": 4,
    "transformer_ff": 256,
    "share_embeddings": True,
    "share_decoder_embeddings": True,
    "embeddings": {"word_vec_size": 128, "position_encoding_type": "SinusoidalInterleaved"},
}
# As ours has it. Dropout inside attention would also keep it from the fused kernel.
TRANSFORMER_TRAINING = {"attention_dropout": [0.0], "label_smoothing": 0.1}
TRAINING = {
    "optim": "adam",
    "learning_rate": 0.002,
    "dropout": [0.2],
    "batch_size": 1050,
    "batch_type": "tokens",
    "normalization": "tokens",
    "bucket_size": 29000,
    "num_workers": 0,
    "save_checkpoint_steps": 0,
    "keep_checkpoint": 1,
}


class Eole(Peer):
    trainer_class, step_method = Trainer, "_process_accumulated_batches"
    token_count = "n_tokens"

    def train(self):
        vocabulary = str(self.folder / "vocabulary")
        is_transformer = self.folder.name == "transformer"
        training = TRAINING | (TRANSFORMER_TRAINING if is_transformer else {})
        training["compute_dtype"] = self.precision
        if self.device == "cuda":
            training |= {"gpu_ranks": [0], "world_size": 1}
        config = TrainConfig(
            data={"corpus_1": self.corpus},
            src_vocab=vocabulary,
            tgt_vocab=vocabulary,
            seed=1,
            report_every=100_000,
            share_vocab=is_transformer,
            model=TRANSFORMER if is_transformer else REFERENCE,
            training=training | {"model_path": str(self.folder / "eole")},
        )
        train(config)

    def save(self, trainer, step):
        trainer.model_saver.save(step)

    def load(self, beam, batch_tokens):
        config = PredictConfig(
            model_path=str(self.folder / "eole"),
            src="unused",
            beam_size=beam,
            batch_size=batch_tokens,
            batch_type="tokens",
            max_length_ratio=2,
        )
        engine = InferenceEnginePY(config)
        self._apply_precision(engine.predictor.model)
        return lambda lines: engine.infer_list(lines)[-1]


if __name__ == "__main__":
    Eole.main()
