"""Text as people type it, mistakes in it, and its limits."""

import unicodedata

import numpy as np
import pytest

from tensorops import tensor
from tensorops._statements import script

A, x = np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1.0, -2.0])


@pytest.mark.parametrize(
    "text",
    [
        "y[a'] := 2*A[a',a''] * x[a''] - x[a']",
        "y[a']:=2*A[a',a'']*x[a'']-x[a']",
        "\ufeff\r\n\ty [ a' ] := 2 * A[a', a''] * x[a''] -  # so; on\r\n\r\n\t\tx[a'] ;\r\n",
        "y[a'] :=\r  2*A[a', # rows\r a'',] * (x[a'']\r) - x[a']",
        "y[a′] ≔ 2·A[a’,a″] × x[a′′] − x[a']",
        "y[a']\u00a0:=\u20092⋅A[a',\u200ba”]\u202f∗\u3000x[a''] – x[a']\u2028",
        "ｙ［ａ＇］：＝２＊Ａ［a'，a''］＊（x［a''］）－x［a'］；＃ 注",
        "𝑦[𝑖] := 20e−1*𝐴[𝑖,j] * 𝑥[𝑗] + -x[i] ÷ 1.",
        "y[é] := +2*A[e\u0301,ϕ] * x[φ] - .1E+1*x[é]",
        "y[−1] := A[-1,01] * x[1] * - -2 - 1_000*x[- 1]/1e3",
        "y[i₁] := 2*A[i₁,i₂] * x[i₂] - x[i1]",
        "y[l] := 2*A[l,ℓ] * x[ℓ] - x[l]",
        "y[aⁱ] := 2*A[aⁱ,aᵢ] * x[aᵢ] - x[aⁱ]",
        "y[左] := 2*A[左,स्थान] * x[स्थान] - x[左]",
        "y′[i] := A[i,j]*x[j];; conj[i] := 2*y'[i]\nconj[i] -= conj(x[i])",
    ],
)
def test_spellings_mean_the_same(text):
    assert tensor(text, A=A, x=x).tolist() == [-7, -8]


@pytest.mark.parametrize("name", ["ϕ", "µ", "ℓ", "e\u0301", "ﬁ", "𝜓", "x₁", "A′", "statements"])
def test_names_match_as_keywords_and_as_keys(name):
    for key in (name, unicodedata.normalize("NFKC", name)):
        assert tensor(f"E := {name}[i] * {name}[i]", **{key: x}) == 5


def test_two_keys_for_one_name_are_refused():
    with pytest.raises(ValueError, match="same name"):
        tensor("E := φ[i] * ϕ[i]", **{"ϕ": x, "φ": -x})


# A ▸ stands before the character that is to be marked.
MISTAKES = {
    "y[i] := A[i,▸k] * x[j]": "index k .* only once",
    "y[i] := conj(A[i,▸k]) * x[i]": "index k .* only once",
    "y[i] := (A[i,k]*x[k] + A[i,▸k]*x[j] + A[i,j]*x[j])": "index k .* only once",
    "y[i,j] := A[i,j] + ▸x[i]": "lacks index j",
    "y[i] := x[i] + ▸1": "lacks index i",
    "y[i] := (A[i,j] + ▸x[i]) * x[j]": "lacks index j, which is open",
    "y[i] := x[i] / ▸x[i]": "must be a scalar",
    "y[i] := x[i] / ▸(x[i]*x[i])": "must be a scalar",
    "y[i] := A[i,j] * ▸z[j]": "no value is given for z",
    "▸y[i] = A[i,j] * x[j]": "no value is given for y; .* ':='",
    "y[i] := ▸y[i] + A[i,j] * x[j]": "no value is given for y",
    "y[i] := ▸A'[i,j] * x[j]": "adjoint",
    "▸x[i] := A[i,i]": "would ignore the value",
    "▸x = A[i,i]": "without brackets",
    "A[i,▸i] = x[i]": "cannot repeat",
    "y[i] := ▸A[i] * x[i]": "2 axes, but 1 index",
    "y[i] := ▸A * x[i]": "2 axes, but no indices",
    "y[i] := A[i,j ▸* x[j]": "expected ',' or ']'",
    "y[i] := ▸(A[i,j] * x[j]": "never closed",
    "y[i] := A[i,j] * x▸[j": "never closed",
    "y[i] := A[i,j] * x[j]▸)": "expected an operator",
    "y[i] := A[i,j] *▸": "end of the text",
    "y[i] := A[i,j] ▸x[j]": "needs '\\*'",
    "y[i] := 2▸x[i]": "needs '\\*'",
    "y[i] ▸*= x[i]": "expected ':='",
    "y[i] =▸= x[i]": "expected a name",
    "y[i] := x[i]▸**2": "no powers",
    "y[i] := x▸²[i]": "no powers",
    "y[i] := 2▸²*x[i]": "no powers",
    "y[i] := ▸2im*x[i]": "as 2j",
    "y[i] := ▸1e999*x[i]": "too large",
    "y[i] := ▸" + "9" * 5000 + "*x[i]": "too large",
    "y[i] := ▸exp(x[i])": "only function",
    "y[i] := ▸__import__(x)": "only function",
    "y[i] := A[i,▸1.5]": "expected an index",
    "y[i] := A[i,▸,j]": "expected an index",
    "y[i] := A[i,-▸j]": "expected an integer",
    "y[i] := A[i,▸:]": "slice",
    "y[φ] := A[φ,▸ϕ] * x[ϕ]": "one name",
    "▸@tensor y[i] := x[i]": "leave out @tensor",
    "y[i] := A▸†[i,j] * x[j]": "dagger",
    "y[a″] ≔ A[a″,b] · x[b] ▸% 2": "unexpected character '%'",
    "▸": "no statement",
    f"y[i] := x[{'i,' * 64}▸i]": "at most 64",
    f"y[i] := {'(' * 100}▸(x[i]{')' * 101}": "at most 100 deep",
}


@pytest.mark.parametrize("marked", MISTAKES, ids=lambda text: text[:40])
def test_mistakes_are_pointed_at(marked):
    with pytest.raises(ValueError, match=MISTAKES[marked]) as caught:
        tensor(marked.replace("▸", ""), A=A, x=x)
    _, line, mark = str(caught.value).split("\n")
    before, after = marked.split("▸")
    assert mark.strip() == "^"
    assert line[: len(mark) - 1].endswith(before[-50:])
    assert line[len(mark) - 1 :].startswith(after[:50])


def test_the_mark_allows_for_lines_tabs_and_widths():
    with pytest.raises(ValueError) as caught:
        tensor("# ψ\r\n\r\n\t\t左[x\u0304]\t:=\u200b A[x\u0304,k]\r\ny := 1", A=A)
    first, line, mark = str(caught.value).split("\n")
    assert first.startswith("tensor: line 3: index k")
    assert line == "    左[x\u0304]\t:=\u200b A[x\u0304,k]"
    assert mark == "    " + "     \t" + "       ^"


def test_a_line_that_starts_with_an_operator_gets_the_cure():
    with pytest.raises(ValueError, match=r"line 2: .* end the line before"):
        tensor("y[i] := x[i]\n + A[i,i]", A=A, x=x)


def test_a_value_that_is_not_named_and_a_text_that_is_not_one():
    with pytest.raises(ValueError, match="given for A, which the text does not name"):
        tensor("y[i] := x[i]  # A", A=A, x=x)
    with pytest.raises(TypeError, match="must be a str, not bytes"):
        tensor(b"y[i] := x[i]", x=x)


def test_parentheses_nest_to_the_limit():
    text = "y[i] := " + "x[i] + x[i]*conj(" * 100 + "x[i]" + ")" * 100
    assert tensor(text, x=np.ones(2)).tolist() == [101, 101]
    assert tensor("E := " + "1 + 1/(" * 100 + "λ" + ")" * 100, λ=1) == pytest.approx(1.6180339887)
    with pytest.raises(ValueError, match="at most 100 deep"):
        tensor("E := " + "(" * 10**6)


def test_long_texts_do_not_recurse():
    count = 3000
    assert tensor("y[i] := " + " + ".join(["x[i]"] * count), x=x).tolist() == [count, -2 * count]
    assert tensor("E := " + "-" * count + " * ".join(["λ"] * count), λ=-1.0) == 1
    assert tensor("E := 0\n" + "E := E + x[i]*x[i]\n" * count, x=x) == 5 * count


def test_a_text_is_parsed_once(monkeypatch):
    parsed, parse = [], script.parse
    monkeypatch.setattr(script, "parse", lambda text: parsed.append(text) or parse(text))
    for size, dtype in enumerate([float, float, complex, int]):
        assert tensor("once := u[i] * u[i]", u=np.ones(size, dtype)) == size
    assert len(parsed) == 1
