#!/usr/bin/env python3
"""Train small WordPiece and Unigram tokenizers, and write the reference library's ids for them.

    tiny_tokenizers.py CASES.jsonl OUT

Each gets OUT/NAME/tokenizer.json, with the parts of the model that it is named after. The Unigram ones
hold SentencePiece's real map of characters. OUT/cases.jsonl has the texts of CASES with their ids.
Needs the tokenizers, sentencepiece and protobuf packages.
"""

import io
import json
import sys
from pathlib import Path
from pydoc_data.topics import topics

import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors, trainers

VOCABULARY = 4000


def word_piece(corpus: list[str], lowercase: bool) -> Tokenizer:
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    trainer = trainers.WordPieceTrainer(vocab_size=VOCABULARY, special_tokens=specials, show_progress=False)
    tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


def unigram(corpus: list[str], byte_fallback: bool, before: list[normalizers.Normalizer]) -> Tokenizer:
    trained = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(corpus),
        model_writer=trained,
        vocab_size=VOCABULARY,
        byte_fallback=byte_fallback,
        minloglevel=2,
    )
    proto = ModelProto.FromString(trained.getvalue())
    tokenizer = Tokenizer(models.Unigram([(p.piece, p.score) for p in proto.pieces], 0, byte_fallback))
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    compiled = normalizers.Precompiled(proto.normalizer_spec.precompiled_charsmap)
    tokenizer.normalizer = normalizers.Sequence([*before, compiled, normalizers.Replace(Regex(" {2,}"), " ")])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 1))
    return tokenizer


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    out = Path(sys.argv[2])
    texts = [json.loads(line)["text"] for line in Path(sys.argv[1]).read_bytes().splitlines()]
    # Half of the cases stay unseen, so that some characters are unknown.
    corpus = "\n".join([*topics.values(), *texts[::2]]).split("\n")
    folding = [normalizers.NFKD(), normalizers.StripAccents(), normalizers.Lowercase()]
    tokenizers = {
        "bert": word_piece(corpus, lowercase=True),
        "bert-cased": word_piece(corpus, lowercase=False),
        "xlm-roberta": unigram(corpus, byte_fallback=False, before=[]),
        "albert-with-bytes": unigram(corpus, byte_fallback=True, before=folding),
    }
    for name, tokenizer in tokenizers.items():
        (out / name).mkdir(parents=True, exist_ok=True)
        tokenizer.save(str(out / name / "tokenizer.json"))
        # Scores are rounded in the file, and the file is what both sides read.
        tokenizers[name] = Tokenizer.from_file(str(out / name / "tokenizer.json"))
    with (out / "cases.jsonl").open("w") as cases:
        for text in texts:
            ids = {name: t.encode(text, add_special_tokens=False).ids for name, t in tokenizers.items()}
            print(json.dumps({"text": text, "ids": ids}), file=cases)


if __name__ == "__main__":
    main()
