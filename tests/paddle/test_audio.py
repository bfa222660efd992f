"""Features of sound against SciPy and real Paddle, and WAV files."""

import numpy as np
import pytest
import scipy.fft
import scipy.io.wavfile
import scipy.signal

import paddle
from paddle.audio import features, functional as F

CHIRP = np.sin(np.arange(2000) ** 2 / 3000)[None].astype("float32")


@pytest.mark.parametrize("is_compiled", [False, True])
def test_mfcc_is_that_of_real_paddle(is_compiled):
    layer = features.MFCC(n_mfcc=4, top_db=60.0)
    layer = paddle.jit.to_static(layer, full_graph=True) if is_compiled else layer
    recorded = [[-175.821, 144.513, 12.228, -78.191], [-275.392, -33.217, -32.946, 63.605]]
    found = layer(paddle.to_tensor(CHIRP)).numpy()[0, :, [3, 12]]
    np.testing.assert_allclose(found, recorded, atol=5e-3)


def test_a_spectrogram_is_that_of_scipy_and_has_a_gradient():
    x = paddle.to_tensor(CHIRP, stop_gradient=False)
    found = features.Spectrogram(64, 16, window=("kaiser", 5.0), power=2.0, center=False)(x)
    window = scipy.signal.windows.kaiser(64, 5.0, sym=False)
    spectra = scipy.signal.stft(CHIRP, 1, window, 64, 48, boundary=None, padded=False)[2]
    np.testing.assert_allclose(found.numpy(), np.abs(spectra * window.sum()) ** 2, atol=1e-3)
    # For a form of degree 2, x times the gradient is twice the value.
    assert float((paddle.grad(found, x)[0] * x).sum()) == pytest.approx(
        2 * float(found.sum()), 1e-4
    )


@pytest.mark.parametrize(("htk", "mel"), [(False, 30.9794019866), (True, 1876.4540601)])
def test_the_mel_scales(htk, mel):
    assert F.hz_to_mel(3000.0, htk) == pytest.approx(mel)
    assert F.mel_to_hz(mel, htk) == pytest.approx(3000)
    hz = paddle.to_tensor([0.0, 400, 1000, 3000])
    assert F.hz_to_mel(hz, htk)[3].item() == pytest.approx(mel)
    np.testing.assert_allclose(F.mel_to_hz(F.hz_to_mel(hz, htk), htk), hz, rtol=1e-5)
    steps = F.hz_to_mel(F.mel_frequencies(5, 0, 3000, htk), htk)
    np.testing.assert_allclose(steps, np.linspace(0, mel, 5), rtol=1e-5)


def test_filters_and_cosines():
    areas = F.compute_fbank_matrix(8000, 4000, 8).sum(1) * F.fft_frequencies(8000, 4000)[1]
    np.testing.assert_allclose(areas, 1, rtol=1e-3)
    np.testing.assert_allclose(F.compute_fbank_matrix(8000, 64, 4, norm=1).sum(1), 1, rtol=1e-6)
    for norm in ("ortho", None):
        expected = scipy.fft.dct(np.eye(7), norm=norm)[:, :5]
        np.testing.assert_allclose(F.create_dct(5, 7, norm), expected, atol=1e-6)
    decibels = F.power_to_db(paddle.to_tensor([0.0, 10, 1000]), 10.0, top_db=50.0)
    np.testing.assert_allclose(decibels, [-30, 0, 20], atol=1e-5)


def test_wav_files(tmp_path):
    path = tmp_path / "a.wav"
    paddle.audio.save(path, paddle.to_tensor([[0, 0.5, 1], [-1, -0.25, -3]]), 8000)
    rate, samples = scipy.io.wavfile.read(path)
    assert (rate, samples.tolist()) == (8000, [[0, -32768], [16384, -8192], [32767, -32768]])
    assert paddle.audio.load(path, 1, 1)[0].tolist() == [[0.5], [-0.25]]
    assert (
        paddle.audio.load(path, normalize=False, channels_first=False)[0].tolist()
        == samples.tolist()
    )
    assert (paddle.audio.info(path).num_samples, paddle.audio.info(path).num_channels) == (3, 2)
    path.write_bytes(path.read_bytes()[:-1])
    assert paddle.audio.load(path)[0].shape == [2, 2]
    path.write_text("not sound")
    with pytest.raises(NotImplementedError, match="not a WAV file"):
        paddle.audio.load(path)
