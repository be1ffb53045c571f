import json

import huggingface_hub
import numpy as np
import pytest

from lorewell.infra.embeddings import loading
from lorewell.infra.embeddings.endpoint_encoder import BATCH, EndpointEncoder
from lorewell.infra.embeddings.loading import load_encoder
from lorewell.schemas.errors import EncoderError, TransientError

from support.fake_llm import FakeLLM, Reply, bag_of_words

TEXTS = ["I keep bees.", "My hives gave honey.", "The tax form is late."]


@pytest.fixture
def folder(tmp_path):
    """The default model, laid out as a download by hand would be."""
    model = loading._HUB_MODELS["default"]
    (tmp_path / "onnx").mkdir()
    for name in (model.weights, "tokenizer.json"):
        (tmp_path / name).symlink_to(loading._hub_file(model, name))
    return tmp_path


@pytest.fixture
def no_hub(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    load_encoder("default")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)


def pool(folder, config):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(config))


def test_default_encoder_puts_like_with_like():
    bees, honey, tax = vectors = load_encoder("default").encode(TEXTS)
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert bees @ honey > bees @ tax


def test_local_model_is_loaded_once(folder):
    assert load_encoder("default") is load_encoder("default")
    assert load_encoder(str(folder)) is load_encoder(f"{folder}/onnx/..")


@pytest.mark.usefixtures("no_hub")
def test_cached_model_needs_no_network():
    loading._from_hub.cache_clear()
    assert load_encoder("default").encode(TEXTS).shape == (3, 384)


@pytest.mark.usefixtures("no_hub")
def test_failed_download_says_what_to_do(monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    with pytest.raises(EncoderError, match="into a folder and set LOREWELL_ENCODER"):
        load_encoder("multilingual")


def test_copy_of_a_model_is_the_same_model(folder):
    assert load_encoder(str(folder)).identity == load_encoder("default").identity


@pytest.mark.parametrize(
    "config",
    [{"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, {"pooling_mode": "cls"}],
)
def test_cls_pooling_makes_another_encoder(folder, config):
    pool(folder, config)
    cls, mean = load_encoder(str(folder)), load_encoder("default")
    assert cls.identity != mean.identity
    assert not np.allclose(cls.encode(TEXTS), mean.encode(TEXTS), atol=0.01)


def test_pooling_that_is_not_offered_is_refused(folder):
    pool(folder, {"pooling_mode_lasttoken": True})
    with pytest.raises(EncoderError, match="mean or CLS"):
        load_encoder(str(folder))


def test_broken_model_file_is_named(folder):
    (folder / "model.onnx").write_text("half a download")
    with pytest.raises(EncoderError, match=r"model\.onnx.*fetch them again"):
        load_encoder(str(folder))


def test_wrong_setting_says_what_would_be_right(tmp_path):
    with pytest.raises(EncoderError, match="default, multilingual, endpoint:"):
        load_encoder("multi-lingual")
    with pytest.raises(EncoderError, match=r"tokenizer\.json"):
        load_encoder(str(tmp_path))
    with pytest.raises(EncoderError, match="LOREWELL_ENCODER_URL"):
        load_encoder("endpoint:fake")
    with pytest.raises(EncoderError, match="LOREWELL_ENCODER_DIMENSIONS"):
        load_encoder("default", dimensions=64)


def test_endpoint_is_asked_in_batches_and_gives_unit_vectors_in_order():
    texts = [f"text {n}" for n in range(BATCH + 1)]
    with FakeLLM() as server:
        vectors = load_encoder("endpoint:fake", base_url=server.url).encode(texts)
    plain = np.array([bag_of_words(text, server.width) for text in texts])
    assert vectors.dtype == np.float32
    assert np.allclose(vectors, plain / np.linalg.norm(plain, axis=1, keepdims=True))
    assert [each.body["encoding_format"] for each in server.requests] == ["float", "float"]


def test_dimensions_are_sent_only_if_asked_for():
    with FakeLLM(embeddings=lambda sent: 400 if "dimensions" in sent.body else None) as server:
        assert load_encoder("endpoint:fake", base_url=server.url).encode(TEXTS).shape == (3, 64)
        with pytest.raises(EncoderError, match="unset LOREWELL_ENCODER_DIMENSIONS"):
            load_encoder("endpoint:fake", base_url=server.url, dimensions=16).encode(TEXTS)


def test_identity_tells_models_and_widths_apart():
    with FakeLLM() as server:
        a, b, narrow = (
            load_encoder(f"endpoint:{model}", base_url=server.url, dimensions=width)
            for model, width in [("a", None), ("b:v2", None), ("a", 16)]
        )
        assert narrow.encode(TEXTS).shape == (3, 16)
    assert len({a.identity, b.identity, narrow.identity}) == 3


def test_width_that_changes_midway_is_noticed():
    with FakeLLM() as server:
        encoder = load_encoder("endpoint:fake", base_url=server.url)
        encoder.encode(TEXTS)
        server.width = 32
        with pytest.raises(EncoderError, match="32 dimensions, not 64"):
            encoder.encode(TEXTS)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (503, TransientError),
        (429, TransientError),
        (401, EncoderError),
        (Reply(raw=b'{"data": []}'), EncoderError),
        (Reply(raw=b'{"data": [{"embedding": [0, 0]}]}'), EncoderError),
        (Reply(raw=b'{"data": [{"embedding": [NaN, 1]}]}'), EncoderError),
        (Reply(raw=b'{"data": [{"embedding": "AAAA"}]}'), EncoderError),
    ],
)
def test_outage_passes_and_misconfiguration_does_not(reply, error):
    with FakeLLM(embeddings=lambda _: reply) as server, pytest.raises(error):
        EndpointEncoder("fake", base_url=server.url, retry_wait=0).encode(["bees"])


def test_endpoint_is_sent_nothing_that_servers_refuse():
    with FakeLLM() as server:
        encoder = load_encoder("endpoint:fake", base_url=server.url)
        assert len(encoder.encode([])) == 0
        encoder.encode(["", "nice \ud83d", "long " * 10_000])
    (request,) = server.requests
    assert all(0 < len(text.encode()) <= 2_000 for text in request.body["input"])


@pytest.mark.parametrize("refusal", [400, 413, Reply("input is too large to process", status=500)])
def test_text_that_an_endpoint_finds_too_long_is_shortened_and_the_others_are_not(refusal):
    def limited(request):
        return refusal if any(len(text) > 512 for text in request.body["input"]) else None

    long, whole = "蜂 " * 900, "bees " * 90 + "honey"
    with FakeLLM(embeddings=limited) as server:
        encoder = EndpointEncoder("fake", base_url=server.url, retry_wait=0)
        together = encoder.encode([*TEXTS, long, whole])
        alone = [encoder.encode([text])[0] for text in (*TEXTS, long, whole)]
    assert np.array_equal(together, alone)
