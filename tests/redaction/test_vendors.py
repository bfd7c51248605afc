"""Made-up keys in their vendors' shapes, with nothing to announce them."""

import base64
import json
import random
import re
import string

import pytest

from judgekit.redaction.redaction import Redactor
from judgekit.redaction.scanner import find

ALPHABETS = {
    "x": "0123456789abcdef",
    "a": string.ascii_letters + string.digits,
    "u": string.ascii_letters + string.digits + "-_",
    "b": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
}
SHAPES = """
    lsv2_pt_{x32}_{x10} lsv2_sk_{x32}_{x10} dapi{x32} dapi{x32}-2 SK{x32} sntryu_{x64} sntrys_eyJ{b120}_{b43}
    sk-lf-{x8}-{x4}-{x4}-{x4}-{x12} r8_{a37} pcsk_{a6}_{a63} tvly-dev-{a32} nvapi-{u64} csk-{a48} tgp_v1_{u43} fw_{a24}
    lin_api_{a40} ntn_{d11}{a35} pat{a14}.{x64} ATATT3{u180}={x8} dckr_pat_{a27} glsa_{a32}_{x8} sbp_{x40}
    sb_secret_{a22}_{a8} PMAK-{x24}-{x34} dp.st.dev.{a43} pscale_pw_{u43} {d10}:AA{u33} {x32}-us14 ABSK{b120}=
    xapp-1-A{d10}-{d13}-{x64} wandb_v1_{a27}_{a49} sk_{x48} re_{a8}_{a24} vcp_{a56} xkeysib-{x64}-{a16} xai-{a80}
    {a52}JQQJ99{a26} {a3}8Q~{a34} pa-{a43} {a14}.atlasv1.{a67} secret_{a43} e2b_{x40} xoxc-{d12}-{d12}-{x64}
    sha256~{a43} 00D{a12}!{a96} AstraCS:{a24}:{x64} BBDC-{b44} EAAC{a180}
""".split()  # noqa: SIM905


def made_up(shape, rng):
    return re.sub(r"\{(\w)(\d+)\}", lambda part: "".join(rng.choices(ALPHABETS[part[1]], k=int(part[2]))), shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_key_is_masked_whole_in_any_sentence(shape):
    rng = random.Random(shape)
    for sentence in ("I used {}.", "Try {}, then retry", "({})", "用{}登录", json.dumps(["line\n{}"])):
        assert Redactor().redact(sentence.format(made_up(shape, rng))) == sentence.format("[API_KEY_1]")


@pytest.mark.parametrize(
    "text",
    [
        "xai-grok-4-fast-reasoning-latest and jina_embeddings_v3_base_multilingual",
        "napi_create_threadsafe_function, fw_update_20260105120000_backup and hf_hub_download_with_retries",
        "sk-learn-is-a-package-for-learning, glc_2020_landcover/tiles/europe",
        f"task-{'a1' * 16} and risk_{'a1' * 24}",
        f"pk_live_{'aB3' * 8} and phc_{'aB3' * 14}",
        f"call_{'aB3' * 8} in commit {'a1' * 20}",
    ],
)
def test_names_ids_and_public_keys_are_none(text):
    assert find(text) == []


def test_nor_is_anything_within_encoded_data():
    assert find(base64.b64encode(random.Random(0).randbytes(300_000)).decode()) == []
