"""A model's JSON files, as editors save them."""

import json

import numpy as np
from tiny_llama import IDS, TinyLlama

import anymetal as am
from anymetal import llm
from saved_forms import AWKWARD_FOLDER, each_saved_form


@each_saved_form
def test_the_settings_and_the_index_give_the_same_model(tmp_path, save):
    plain, saved = (TinyLlama().write_folder(tmp_path / name, shards=2) for name in ("plain", AWKWARD_FOLDER))
    (saved / "generation_config.json").write_text('{"eos_token_id": [5, 7]}')
    for name in ("config.json", "generation_config.json", "model.safetensors.index.json"):
        path = saved / name
        path.write_bytes(save(json.dumps(json.loads(path.read_text()), indent=2) + "\n"))

    expected, model = (llm.load(folder, device=am.Device("cpu")) for folder in (plain, saved))
    assert list(model.config.end_tokens) == [5, 7]
    np.testing.assert_array_equal(model.logits(IDS), expected.logits(IDS))
