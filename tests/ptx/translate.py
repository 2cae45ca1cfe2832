"""Turns nvcc's PTX into C++ for `machine.hpp`, with one function for each kernel. An instruction
that it does not know is an error.

python translate.py MODULE.ptx KERNELS.cpp
"""

import itertools
import re
import sys
from pathlib import Path

TYPES = {"f32": "float", "f64": "double", "pred": "bool"} | {
    f"{kind}{bits}": f"{'' if kind == 's' else 'u'}int{bits}_t"
    for kind in "sub"
    for bits in (8, 16, 32, 64)
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
ROUNDINGS = {"rni": "nearbyint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
OPERATORS = dict(
    zip(["add", "sub", "mul", "div", "rem", "and", "or", "xor"], "+-*/%&|^", strict=True)
)
# Here {0}, {1} and {2} are the sources in the instruction's type, and {u1} and so on as unsigned.
FORMULAE = {name: f"{{0}}{symbol}{{1}}" for name, symbol in OPERATORS.items()} | {
    "mov": "{0}",
    "cvta": "{0}",
    "selp": "{u2}?{0}:{1}",
    "fma": "std::fma({0},{1},{2})",
    "copysign": "std::copysign({1},{0})",
    "neg": "-{0}",
    "abs": "std::abs({0})",
    "sqrt": "std::sqrt({0})",
    "rcp": "1/{0}",
    "rsqrt": "1/std::sqrt({0})",
    "shl": "shl({0},{u1})",
    "shr": "shr({0},{u1})",
    "bfi": "bfi({0},{1},{u2},{u3})",
    "bfe": "bfe({0},{u1},{u2})",
    "popc": "std::popcount({0})",
    "brev": "brev({u0})",
    "bfind.shiftamt": "{u0}?std::countl_zero({u0}):-1",
    "shf.l.wrap": "(Register({1})<<32|{0})<<({u2}&31)>>32",
    "shf.r.wrap": "(Register({1})<<32|{0})>>({u2}&31)",
}
_sites = itertools.count()


def identifier(word):
    return word[1:] if re.match(r"%(n?tid|ctaid)\.", word) else re.sub(r"[%$.]", "_", word)


def value(word, kind):
    if re.fullmatch(r"0[fFdD][0-9a-fA-F]+", word):
        return f"as<{TYPES[kind]}>(0x{word[2:]}ull)"
    if re.fullmatch(r"-?(0x[0-9a-fA-F]+|\d+)U?", word):
        return f"{TYPES[kind]}({word.rstrip('U')}ull)"
    if word[0] == "!":
        return f"!{identifier(word[1:])}"
    return f"as<{TYPES[kind]}>(Register({identifier(word)}))"


def assign(register, kind, expression):
    return f"{identifier(register)}=bits_of<{TYPES[kind]}>({expression});"


def elements(vector):
    return [word.strip() for word in vector.strip("{}").split(",")]


def memory_access(name, modifiers, kind, operands):
    where, registers = operands[:2] if name == "st" else operands[1::-1]
    base, _, offset = where.strip("[]").partition("+")
    address, registers = f"Register({identifier(base)})+({offset or 0}ll)", elements(registers)
    if modifiers[0] not in ("param", "local"):
        access = {"ld": "kLoad", "st": "kStore", "atom": "kAtomic"}[name]
        size = int(kind[1:]) // 8 * len(registers)
        address = f"{modifiers[0]}_address({address},{size},{access},{next(_sites)})"
    if name == "ld":
        body = "".join(assign(r, kind, f"at[{i}]") for i, r in enumerate(registers))
    elif name == "st":
        body = "".join(f"at[{i}]={value(r, kind)};" for i, r in enumerate(registers))
    else:
        update = {"add": "old+{}", "max": "std::max(old,{})"}[modifiers[1]]
        body = f"auto old=*at;*at={update.format(value(operands[2], kind))};"
        body += assign(registers[0], kind, "old")
    return f"{{auto*at=({TYPES[kind]}*)({address});{body}}}"


def warp_instruction(opcode, operands):
    """The lanes meet, and then each reads what the others brought."""
    result, *sources = operands
    sources = [value(word, "b32") for word in sources]
    if opcode == "activemask.b32":
        mask, brought, found = 0, 0, "met_lanes"
    elif opcode == "match.any.sync.b32":
        mask, brought, found = sources[1], sources[0], f"lanes_with({sources[0]})"
    else:
        assert (opcode, operands[3][:2]) in [("shfl.sync.idx.b32", x) for x in ("31", "%r")]
        mask, brought, found = sources[3], sources[0], f"value_of_lane({sources[1]})"
    meeting = f"co_await wait_for_lanes({next(_sites)},{mask},{brought});"
    return meeting + assign(result.partition("|")[0], "b32", found)


def packing(kind, target, source):
    parts = elements(target if target[0] == "{" else source)
    width = int(kind[1:]) // len(parts)
    if source[0] == "{":
        shifted = (f"Register({value(x, f'b{width}')})<<{width * i}" for i, x in enumerate(parts))
        return assign(target, kind, "|".join(shifted))
    pieces = (assign(x, f"b{width}", f"all>>{width * i}") for i, x in enumerate(parts) if x != "_")
    return f"{{Register all={value(source, kind)};{''.join(pieces)}}}"


def conversion(modifiers, source):
    wanted, given = modifiers[-2:]
    converted = value(source, given)
    if modifiers[0] in ROUNDINGS:
        converted = f"std::{ROUNDINGS[modifiers[0]]}({converted})"
    cast = "saturate<{}>({})" if given[0] == "f" != wanted[0] else "{}({})"
    return wanted, cast.format(TYPES[wanted], converted)


def comparison(test, a, b):
    """A name that ends in u is true if either side is NaN, and any other is false."""
    unordered, holds = f"({a}!={a}||{b}!={b})", f"{a}{COMPARISONS[test[:2]]}{b}"
    return f"({unordered}||{holds})" if test.endswith("u") else f"(!{unordered}&&{holds})"


def integer_product(modifiers, kind, sources):
    bits, (a, b) = int(kind[1:]), (value(word, kind) for word in sources[:2])
    result = f"{kind[0]}{2 * bits}" if "wide" in modifiers else kind
    product = f"Register({a})*Register({b})"
    if "hi" in modifiers:
        product = f"Register(({'' if kind[0] == 's' else 'unsigned '}__int128){a}*{b}>>{bits})"
    return result, "+".join([product, *(f"Register({value(x, result)})" for x in sources[2:])])


def arithmetic(name, modifiers, sources):
    """The result's type, and its expression."""
    kind = modifiers[-1]
    assert not {"rz", "rm", "rp", "sat"} & set(modifiers)
    if name == "cvt":
        return conversion(modifiers, sources[0])
    if name in ("mul", "mad") and kind[0] != "f":
        return integer_product(modifiers, kind, sources)
    values = [value(word, kind) for word in sources]
    if name == "setp":
        return "pred", comparison(modifiers[0], *values)
    if name in ("min", "max"):
        return kind, f"std::{'f' if kind[0] == 'f' else ''}{name}({','.join(values)})"
    if name == "not":
        return kind, ("!" if kind == "pred" else "~") + values[0]
    formula = FORMULAE.get(name) or FORMULAE[".".join([name, *modifiers[:-1]])]
    unsigned = {f"u{i}": value(word, "u32") for i, word in enumerate(sources)}
    return kind, formula.format(*values, **unsigned)


def instruction(opcode, operands):
    name, *modifiers = opcode.split(".")
    if name == "ret":
        return "END;"
    if name == "bra":
        return f"goto {identifier(operands[0])};"
    if opcode == "bar.sync":
        return "co_await wait_for_block();"
    if name in ("activemask", "match", "shfl"):
        return warp_instruction(opcode, operands)
    if name in ("ld", "st", "atom"):
        return memory_access(name, modifiers, modifiers[-1], operands)
    if name == "mov" and "{" in "".join(operands):
        return packing(modifiers[-1], *operands)
    return assign(operands[0], *arithmetic(name, modifiers, operands[1:]))


def statement(text):
    if text.endswith(":"):
        return identifier(text) + ";"
    if text in "{}" or text.startswith(".pragma"):
        return text if text in "{}" else ""
    if found := re.fullmatch(r"\.reg\s*\.\w+\s+(\S+)<(\d+)>;", text):
        return f"Register {','.join(identifier(found[1]) + str(i) for i in range(int(found[2])))};"
    if found := re.fullmatch(r"\.reg\s*\.\w+\s+(.+);", text):
        return f"Register {identifier(found[1])};"
    if found := re.fullmatch(r"\.local\s+\.align (\d+) \.b8\s+(\S+);", text):
        return f"alignas({found[1]}) char {identifier(found[2])};"
    guard, opcode, rest = re.fullmatch(r"(?:@(\S+)\s+)?([^\s;]+)\s*(.*);", text, re.S).groups()
    code = instruction(opcode, re.findall(r"\{[^}]*\}|[^,\s][^,]*", rest))
    return f"if({value(guard, 'pred')}){{{code}}}" if guard else code


def function(index, name, parameters, body):
    texts = re.findall(r"\$\w+:|[{}]|[^\s{};][^;]*;", body.replace(f"{name}_param_", "param"))
    code = "\n".join(map(statement, texts))
    code = code.replace("END;", "co_return;" if "co_await" in code else "return {};")
    given = "".join(f"void*param{i}=given[{i}];" for i in range(parameters.count(".param")))
    return f"static Thread kernel{index}(void**given){{{given}\n{code}}}"


def translate(ptx):
    ptx = re.sub(r"//[^\n]*", "", ptx)
    assert ".func" not in ptx
    lines, table = ['#include "machine.hpp"'], []
    for name in re.findall(r"^\.extern \.shared .* (\S+)\[\];", ptx, re.M):
        lines.append(f"constexpr Register {name}=0;")
    head, end = r"\.entry (\S+)\((.*?)\)\s*\.maxntid (\d+)", r"(?=\s*(?:\.visible|\.entry|\Z))"
    entry = head + r"[^{]*\{\n(.*?)\n\}\n" + end
    for index, (name, parameters, threads, body) in enumerate(re.findall(entry, ptx, re.S)):
        lines.append(function(index, name, parameters, body))
        table.append(f'{{"{name}",kernel{index},{threads}}},')
    return "\n".join([*lines, "Kernel kernels[]={", *table, "{}};"])


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(translate(Path(sys.argv[1]).read_text()))
