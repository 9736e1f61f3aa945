import numpy as np
import pytest
from tied_model_sets import described, random_set

from pyhmmk.errors import InputError
from pyhmmk.formats.models.files import load_models, write_models

TEXT = """~o <VecSize> 2 <MFCC_0>
~v "shared" <Variance> 2 3 4
~h "a"
<BeginHMM> <NumStates> 4
<State> 3 <Mean> 2 5 6 ~v "shared"
<State> 2 <NumMixes> 3
<Mixture> 3 0.75 <Mean> 2 1 2 <Variance> 2 7 8 <GConst> 99
<Mixture> 1 0.25 <Mean> 2 -1 -2 <InvCovar> 2 2 1 3
<TransP> 4
0 1 0 0  0 .5 .5 0  0 0 .75 .25  0 0 0 0
<EndHMM>
"""
ONE_STATE = "~h a <BeginHMM> <NumStates> 3 <State> 2 {} <TransP> 3 0 1 0 0 .5 .5 0 0 0 <EndHMM>"


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        path = tmp_path / "defs.mmf"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return load_models([path], **options)

    return load


def test_values_order_and_missing_components(load):
    models = load(TEXT)
    assert (str(models.kind), models.stream_widths) == ("MFCC_0", (2,))
    second, third = models.hmms[0].states
    span = slice(*models.mixture_start[second : second + 2])
    full, diagonal = models.component_gaussian[span]
    assert models.component_weight[span].tolist() == [0.25, 0.75]
    assert models.means[models.gaussian_mean[[full, diagonal]]].tolist() == [[-1, -2], [1, 2]]
    assert models.precisions[models.gaussian_precision[full]].tolist() == [[2, 1], [1, 3]]
    assert models.variances[models.gaussian_variance[diagonal]].tolist() == [7, 8]
    tied = models.component_gaussian[models.mixture_start[third]]
    assert models.gaussian_variance[tied] == models.macro("v", "shared").entry
    assert models.transitions[0][2].tolist() == [0, 0, 0.75, 0.25]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.lower().rstrip(),
        TEXT.replace(" ", "\t\n").replace('"', ""),
        TEXT.replace(" <", "<").replace("> ", ">").replace('"', "'"),
        TEXT.replace("~h", "\ufeff~o <STREAMINFO> 1 2 <NULLD><MFCC_0>\n~h"),
        TEXT.replace("<GConst> 99", "<GConst> -inf").replace("0 0 0 0\n", "0 0 0 1\n"),
    ],
)
def test_other_spellings_give_the_same_models(load, text):
    assert described(load(text)) == described(load(TEXT))


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("2 7 8", "2 7 -8", 7, "variance 2 is negative"),
        ("2 7 8", "2 7 0", 7, "variance is 0"),
        ("2 3 4", "2 3 0", 5, "variance is 0"),
        ("2 7 8", "2 7 nan", 7, "finite number.*'nan'"),
        ("2 7 8", "2 7,5 8", 7, "finite number.*'7,5'"),
        ("2 7 8", "2 7", 7, r"\(2 of 2\), found '<GConst>'"),
        ("2 7 8", "1 7", 7, "covariance has size 1, but 2"),
        ('2 5 6 ~v "shared"', "1 5 <Variance> 1 1", 5, "Gaussian has size 1, but 2"),
        ("2 2 1 3", "2 2 9 3", 8, "not positive definite"),
        (".75 .25", ".75 .3", 9, "row 3 .* sums to 1.05"),
        (".75 .25", "1.25 -.25", 9, "negative"),
        ("3 0.75", "3 0.5", 7, "weights sum to 0.75"),
        ("3 0.75", "1 0.75", 7, "same number"),
        ("3 0.75", "4 0.75", 7, "component number"),
        ("<State> 2", "<State> 3", 6, "state 3 is defined twice"),
        ("<NumStates> 4", "<NumStates> 5", 9, "expected <STATE> 4"),
        ("<NumStates> 4", "<NumStates> 99999999999", 4, "3 to 32767"),
        ("<TransP> 4", "<TransP> 30000", 9, "file ends before"),
        ('6 ~v "shared"', '6 ~v "sharde"', 5, "not defined .did you mean shared"),
        ("~h", "~v shared <Variance> 2 1 1\n~h", 3, "already defined"),
        ("~h", "~v wide <Variance> 3 1 1 1\n~h", 3, "size 3, but no stream is over 2"),
        ("<NumStates>", "<USER> <NumStates>", 4, "USER differs from the earlier MFCC_0"),
        ("<NumStates>", "<VecSize> 3 <NumStates>", 4, "<VECSIZE> is 3"),
        ("<VecSize> 2", "", 5, "no vector size"),
        ("<MFCC_0>", "<MFFC>", 1, "did you mean <MFCC>"),
        ("<MFCC_0>", "<MFCC_0> <LLTC>", 1, "<LLTC> .* is not supported"),
        ("<MFCC_0>", "<MFCC_0> <InputXform>", 2, "expected <MMFIDMASK>"),
        ("<EndHMM>", "<Duration> 1 1", 11, "duration models"),
        ("~h", "~b", 4, "expected <MMFIDMASK>"),
        ('<Mean> 2 5 6 ~v "shared"', "<DProb> 0", 7, "cannot be in one set"),
        ("<EndHMM>", "", 10, "cut short"),
    ],
)
def test_faults_are_named_with_their_line(load, old, new, line, cause):
    with pytest.raises(InputError, match=f"defs.mmf, line {line}: .*{cause}"):
        load(TEXT.replace(old, new))


def test_an_empty_file_is_named(load):
    with pytest.raises(InputError, match="empty"):
        load("")


def test_a_bare_definition_is_named_after_its_file(load):
    text = ONE_STATE.format("<Mean> 1 0 <Variance> 1 1").removeprefix("~h a <BeginHMM>")
    assert load("<BeginHMM> <USER> <VecSize> 1" + text).logical == {"defs": 0}


@pytest.mark.parametrize("covariance", ["<Variance> 1 0", "<InvCovar> 1 0"])
def test_a_prototype_keeps_its_shape(load, covariance):
    text = "~o <USER> <VecSize> 1" + ONE_STATE.format(f"<NumMixes> 3 <Mean> 1 0 {covariance}")
    models = load(text, prototype=True)
    assert models.component_weight.tolist() == [1, 0, 0]
    assert len(set(models.gaussian_mean[models.component_gaussian])) == 3
    assert len(models.precisions) == (3 if "Inv" in covariance else 0)


def test_discrete_probabilities(load):
    text = "~o <DISCRETE> <StreamInfo> 1 1" + ONE_STATE.format(
        "<NumMixes> 4 <DProb> 1644*2 32767*2"
    )
    models = load(text)
    assert models.is_discrete
    np.testing.assert_allclose(models.component_weight, [0.5, 0.5, 0, 0], rtol=1e-4, atol=0)
    with pytest.raises(InputError, match="repeat count"):
        load(text.replace("32767*2", "32767*3"))


@pytest.mark.parametrize(
    "mixture",
    [b"<TMix> x .5 .25*2", b':\x10 "x"\x3f\0\0\0\xbf\xe0\0\0\x02'],
    ids=["text", "binary"],
)
def test_tied_mixtures(load, mixture):
    pool = "".join(f"~m x{n} <Mean> 1 {n} <Variance> 1 1 " for n in (3, 2, 1))
    text = "~o <USER> <VecSize> 1" + pool + ONE_STATE.format("<NumMixes> 3 @")
    models = load(text.encode().replace(b"@", mixture))
    assert models.component_weight.tolist() == [0.5, 0.25, 0.25]
    assert models.means[models.gaussian_mean[models.component_gaussian], 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize("binary", [False, True])
def test_damaged_files_load_or_raise_input_error(load, tmp_path, rng, binary):
    n_refused = 0
    for seed in range(12):
        write_models(tmp_path / "good", random_set(seed), binary=binary)
        good = (tmp_path / "good").read_bytes()
        for at in rng.integers(len(good), size=25):
            patch = rng.choice([rng.bytes(1), b"9", b"-", b"~", b"\xff\xff", b"*", b""])
            for data in (good[:at], good[:at] + patch + good[at + 1 :]):
                try:
                    models = load(data)
                except InputError as error:
                    assert "defs.mmf" in str(error)
                    n_refused += 1
                else:
                    assert np.isfinite(models.means).all() and (models.variances >= 0).all()
    assert n_refused > 300


def test_stored_gconsts_are_kept_for_each_gaussian(tmp_path):
    gaussian = "<MEAN> 1 0 <VARIANCE> 1 1"
    (tmp_path / "m").write_text(
        f'~o <VECSIZE> 1 <USER> ~h "a" <BEGINHMM> <NUMSTATES> 5 <STATE> 2 {gaussian} <GCONST> 7.5 '
        f"<STATE> 3 <NUMMIXES> 4 <MIXTURE> 1 .25 {gaussian} <GCONST> -2 <MIXTURE> 2 .25 {gaussian} "
        f"<MIXTURE> 3 .25 {gaussian} <GCONST> -inf <MIXTURE> 4 .25 {gaussian} <GCONST> 3 "
        f"<STATE> 4 {gaussian} <TRANSP> 5 0 1 0 0 0 0 0 1 0 0 0 0 0 1 0 0 0 0 0 1 0 0 0 0 0 "
        "<ENDHMM>"
    )
    stored = load_models([tmp_path / "m"]).stored_gconsts
    np.testing.assert_array_equal(stored, [7.5, -2, np.nan, np.nan, 3, np.nan])
