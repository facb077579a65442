"""Random statements, each with a function that computes it from NumPy's einsum alone."""

import numpy as np

SPELLINGS = ["i", "j", "α", "α'", "α''", "left", "1", "-1", "k₁", "左", "σ", "0"]


class RandomStatement:
    """`text` writes C from `values`, some of which are C, or other views of its buffer."""

    def __init__(self, seed, dtype=complex, aliases=True, smallest=0):
        self.rng, self.dtype, self.aliases = np.random.default_rng(seed), np.dtype(dtype), aliases
        self.smallest, self.sizes, self.values = smallest, [], {}
        self.output = [self.label() for _ in range(self.rng.integers(4))]
        self.assignment = self.pick([":=", "=", "+=", "-="])
        self.buffer = self.numbers([self.sizes[x] + 1 for x in self.output])
        self.target = self.window()
        if self.assignment != ":=":
            self.values["C"] = self.target
        right, self.right = self.sum(self.output, depth=2)
        self.text = f"C[{self.spell(self.output)}] {self.assignment} {right}"

    def expected(self, values):
        old = 0 if self.assignment in (":=", "=") else values["C"]
        return old + (-1 if self.assignment == "-=" else 1) * self.right(values)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def label(self):
        self.sizes.append(self.pick([self.smallest, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 3]))
        return len(self.sizes) - 1

    def spell(self, labels):
        return ",".join(SPELLINGS[x] if x < len(SPELLINGS) else f"n{x}" for x in labels)

    def numbers(self, shape):
        real, imaginary = self.rng.uniform(-1, 1, (2, *shape))
        return np.array(real + 1j * imaginary if self.dtype.kind == "c" else real, self.dtype)

    def window(self):
        cuts = [slice(-1), slice(-1), slice(1, None), slice(None, 0, -1)]
        return self.buffer[(*[self.pick(cuts) for _ in self.output], ...)]

    def name(self, value):
        name = f"v{len(self.values)}"
        self.values[name] = value
        return name

    def array(self, labels):
        shape = tuple(self.sizes[x] for x in labels)
        if shape != self.target.shape or self.assignment == ":=" or self.rng.random() < 0.3:
            name = self.name(
                self.numbers(shape[::-1]).T if self.pick([0, 1]) else self.numbers(shape)
            )
        else:
            name = self.name(self.window()) if self.aliases and self.pick([0, 1]) else "C"
        return f"{name}[{self.spell(labels)}]", lambda values: values[name]

    def scalar(self):
        number = self.pick([2, 0.5, 1e-1, 3, 2j if self.dtype.kind == "c" else 4.0])
        if self.pick([0, 1]):
            return repr(number), lambda values: number
        name = self.name(self.pick([lambda x: x, np.array, lambda x: np.array(x)[()]])(number))
        if self.pick([0, 1]):
            return f"(1 + conj({name}))", lambda values: 1 + np.conj(values[name])
        return name, lambda values: values[name]

    def factor(self, labels, depth):
        if depth and len(set(labels)) == len(labels) and self.rng.random() < 0.25:
            text, compute = self.sum(labels, depth - 1)
            text = f"({text})"
        else:
            text, compute = self.array(labels)
        if self.rng.random() < 0.2:
            return f"conj({text})", lambda values: np.conj(compute(values))
        return text, compute

    def term(self, output, depth):
        terms = [[] for _ in range(self.pick([1, 1, 2, 2, 3]))]
        for label in output:
            self.pick(terms).append(label)
            if self.rng.random() < 0.1:
                self.pick(terms).append(label)
        for _ in range(self.rng.integers(len(terms) + 1)):
            label = self.label()
            for _ in range(self.pick([2, 2, 2, 3])):
                self.pick(terms).append(label)
        terms = [self.rng.permutation(t).tolist() if self.pick([0, 1]) else t for t in terms]
        texts, factors = zip(*[self.factor(labels, depth) for labels in terms], strict=True)
        scalar_text, scalar = self.scalar() if (power := self.pick([0, 1, -1])) else ("", None)
        numbers = {x: n for n, x in enumerate({x for labels in terms for x in labels})}

        def compute(values):
            arguments = []
            for factor, labels in zip(factors, terms, strict=True):
                arguments += [factor(values), [numbers[x] for x in labels]]
            product = np.einsum(*arguments, [numbers[x] for x in output])
            return product if not power else product * (scalar(values) * 1.0) ** power

        product = " * ".join(texts)
        return [product, f"{scalar_text}*{product}", f"{product}/{scalar_text}"][power], compute

    def sum(self, output, depth):
        terms = [
            (self.pick([1, -1]), *self.term(output, depth)) for _ in range(self.pick([1, 2, 3]))
        ]
        text = " ".join(f"{'+' if sign > 0 else '-'} {text}" for sign, text, _ in terms)
        return text.removeprefix("+ "), lambda values: sum(s * f(values) for s, _, f in terms)
