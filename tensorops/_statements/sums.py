"""Lower the right side of one statement: an einsum for each term, and an array for each group."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from opt_einsum import get_symbol

from tensorops._ext.statements import Allocate, Einsum, Release, Step, Sum
from tensorops._program import intermediate_dtype
from tensorops._statements.coefficients import Coefficients
from tensorops._statements.extents import Axis, Extents
from tensorops._statements.memory import Demands
from tensorops._statements.slots import Slot
from tensorops._statements.syntax import Factor, Group, Number, Reference, Term, has_arrays


class Operand(NamedTuple):
    slot: Slot
    indices: tuple[str, ...]
    conj: bool = False
    making: tuple[Step, ...] = ()  # for a group, the steps that form it
    reads: frozenset[int] = frozenset()  # the named arrays that it is, or is formed from


class Product(NamedTuple):
    alpha: Slot
    operands: list[Operand]


class RightSide:
    """A `scope` gives the axis that each index of a term has met first."""

    def __init__(
        self, names: Mapping[str, Slot], extents: Extents, demands: Demands, scalars: Coefficients
    ) -> None:
        self.names, self.extents, self.demands, self.scalars = names, extents, demands, scalars
        self.slots, self.dtype = scalars.slots, scalars.arithmetic.dtype

    def products(
        self, terms: list[Term], scope: dict[str, Axis], outer: Sequence[str], conj: bool = False
    ) -> list[Product]:
        """The terms share only their open indices, which are `outer`."""
        products = []
        for term in terms:
            own = {name: scope[name] for name in outer if name in scope}
            products.append(self._product(term, own, conj))
            scope.update({name: own[name] for name in outer})
        return products

    def allocate(self, array: Slot) -> Allocate:
        self.demands.arrays.append(array)
        return Allocate(array.number, array.dtype, array.extents, array.witness)

    def sum(self, target: Slot, indices: Sequence[str], products: list[Product], beta: int) -> Sum:
        terms = [self._einsum(product, target, indices) for product in products]
        return Sum(target.number, beta, terms, self.scalars.arithmetic.fit)

    def _product(self, term: Term, scope: dict[str, Axis], conj: bool) -> Product:
        alpha, operands = self.scalars.one, []
        is_alone = sum(map(has_arrays, term.factors)) == 1
        for factor in term.factors:
            part = self._factor(factor, scope, conj, is_alone)
            alpha = self.scalars.multiply(alpha, part.alpha)
            operands += part.operands
        for divisor in term.divisors:
            part = self._factor(divisor, scope, conj, False)
            if part.operands:  # objects, which cannot be part of α until they are a number
                part = Product(self._read(self._form([part], (), scope)), [])
            alpha = self.scalars.divide(alpha, part.alpha)
        return Product(self.scalars.negate(alpha) if term.negative else alpha, operands)

    def _factor(
        self, factor: Factor, scope: dict[str, Axis], conj: bool, is_alone: bool
    ) -> Product:
        """`is_alone` if no other factor of its term has arrays."""
        if isinstance(factor, Number):
            value = factor.value.conjugate() if conj else factor.value
            return Product(self.scalars.literal(value, factor.at), [])
        if isinstance(factor, Reference):
            return self._reference(factor, scope, conj)
        products = self.products(factor.terms, scope, factor.open, conj != factor.conj)
        return self._group(factor, products, scope, is_alone)

    def _reference(self, reference: Reference, scope: dict[str, Axis], conj: bool) -> Product:
        slot = self.names[reference.name]
        indices = self.extents.bind(reference, slot, scope)
        if indices or slot.dtype.hasobject:
            conj = conj and slot.dtype.kind in "cO"
            operand = Operand(slot, indices, conj, (), frozenset([slot.number]))
            return Product(self.scalars.one, [operand])
        value = self.scalars.read(slot, reference.name, reference.at)
        return Product(self.scalars.conjugate(value) if conj else value, [])

    def _group(
        self, group: Group, products: list[Product], scope: dict[str, Axis], is_alone: bool
    ) -> Product:
        if not any(product.operands for product in products):
            return Product(functools.reduce(self.scalars.add, [x.alpha for x in products]), [])
        alpha = self.scalars.one
        if len(products) == 1:
            ((alpha, operands),) = products
            if is_alone or (len(operands) == 1 and group.open):  # there is no order to fix
                return products[0]
            products = [Product(self.scalars.one, operands)]
        formed = self._form(products, group.open, scope)
        if group.open or formed.slot.dtype.hasobject:
            return Product(alpha, [formed])
        return Product(self.scalars.multiply(alpha, self._read(formed)), [])

    def _form(
        self, products: list[Product], indices: tuple[str, ...], scope: dict[str, Axis]
    ) -> Operand:
        """A new array that holds the sum."""
        operands = [operand for product in products for operand in product.operands]
        sources = [*(x.alpha for x in products), *(x.slot for x in operands)]
        dtype = intermediate_dtype(self.dtype, [source.dtype for source in sources])
        slot = self.slots.new(dtype, sources, tuple([scope[name].extent for name in indices]))
        making = self.allocate(slot), self.sum(slot, indices, products, 0)
        return Operand(slot, indices, False, making, _reads(operands))

    def _read(self, formed: Operand) -> Slot:
        self.scalars.steps += formed.making
        return self.scalars.read(formed.slot)

    def _einsum(self, product: Product, target: Slot, output: Sequence[str]) -> Einsum:
        operands = product.operands or [Operand(self._unit(product.alpha), ())]
        symbols: dict[str, str] = {}
        *inputs, result = (
            "".join([symbols.setdefault(name, get_symbol(len(symbols))) for name in indices])
            for indices in (*(x.indices for x in operands), output)
        )
        conj = tuple([x.conj for x in operands])
        groups = [x.slot.number for x in operands if x.making]
        subscripts = f"{','.join(inputs)}->{result}"
        self.demands.add_product(subscripts, [*(x.slot for x in operands), target])
        return Einsum(
            subscripts,
            tuple([x.slot.number for x in operands]),
            conj if any(conj) else None,
            self.scalars.alpha(product.alpha).number,
            before=tuple([step for x in operands for step in x.making]),
            after=Release(groups) if groups else None,
            reads=tuple(sorted(_reads(operands))),
            is_multiple=inputs == [result] and len(symbols) == len(result) and not any(conj),
        )

    def _unit(self, alpha: Slot) -> Slot:
        """The array that a term of scalars alone multiplies."""
        return self.slots.constant(np.ones((), intermediate_dtype(self.dtype, [alpha.dtype])))


def _reads(operands: list[Operand]) -> frozenset[int]:
    return frozenset().union(*(operand.reads for operand in operands))
