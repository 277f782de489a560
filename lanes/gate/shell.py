"""Reading a shell command far enough to know which programs it runs, where, and what it writes."""

import glob
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

UNKNOWN = "\0"
"""Stands in a word for what only the shell can know, such as `$x`."""
SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}
WRAPPERS = {"env", "command", "exec", "builtin", "time", "nice", "nohup", "timeout", "sudo", "stdbuf"}
NO_FILE = re.compile(r"/dev/(null|stdout|stderr)|\d+|-")
READERS = re.compile(
    r"echo|printf|cat|head|tail|wc|e?grep|rg|ls|pwd|true|false|:|test|date|sleep|set|exit|which|type|basename"
    r"|dirname|stat|file|jq|diff|cut|tr|man|tee"
)
CURRENT_BRANCH = re.compile(r"\$\(git (branch --show-current|rev-parse --abbrev-ref HEAD|symbolic-ref --short HEAD)\)")
BRANCHING = ("||", "if_statement", "case_statement", "while_statement", "for_statement", "function_definition")
DEEPEST = 5


@dataclass
class Command:
    words: list[str]
    cwd: Path

    @property
    def program(self) -> str:
        return program_of(self.words[0])

    @property
    def only_reads(self) -> bool:
        """It runs none of its arguments, and changes no file but those in `Script.written`."""
        line = " ".join([self.program, *self.words[1:]])
        known = r"gh (pr (create|view|checks|list|status)|run |issue )|agent-turn gate (check|status)"
        known += r"|sed -n [\d,]+p( [^- ]+)*$"
        return bool(READERS.fullmatch(self.program) or re.match(known, line))

    @property
    def our_arguments(self) -> list[str]:
        """If it runs agent-turn, also behind `uvx`, `uv run` or `python -m lanes`."""
        pairs = enumerate(zip(["", *self.words], self.words, strict=False))
        starts = [
            n for n, (before, word) in pairs if program_of(word) == "agent-turn" or (before, word) == ("-m", "lanes")
        ]
        rests = (self.words[n + 1 :] for n in starts if not READERS.fullmatch(self.program))
        return next((words for words in rests if words and words[0] != "agent-turn"), [])


@dataclass
class Script:
    commands: list[Command] = field(default_factory=list)
    """In the order in which they run, without wrappers such as `env` and `bash -c`."""
    written: list[Path] = field(default_factory=list)
    variables: set[str] = field(default_factory=set)
    """The names that it sets."""
    conditional: bool = False
    """Whether a command may run although one before it did not."""
    unreadable: bool = False
    """It does not parse, or it hands text to a shell in a way that we cannot follow."""


def program_of(word: str) -> str:
    return os.path.basename(word).lower().removesuffix(".exe")


def parse(text: str, cwd: Path) -> Script:
    script = Script()
    _Reader(script, cwd, 0).read(text)
    return script


@dataclass
class _Reader:
    script: Script
    cwd: Path
    depth: int

    def read(self, text: str) -> None:
        root = Parser(Language(tree_sitter_bash.language())).parse(text.encode(errors="replace")).root_node
        self.script.unreadable |= root.has_error or self.depth > DEEPEST
        statements = [child.type for child in root.named_children if child.type != "comment"]
        self.script.conditional |= "list" in statements[:-1]
        if self.depth <= DEEPEST:
            self.visit(root)

    def visit(self, node: Node) -> None:
        before = self.cwd
        self.script.conditional |= any(child.type in BRANCHING for child in node.children)
        for child in node.named_children:
            self.visit(child)
        if node.type in ("subshell", "command_substitution", "process_substitution"):
            self.cwd = before
        elif node.type == "variable_assignment":
            self.script.variables.add(_text(node).partition("=")[0])
        elif node.type == "file_redirect" and ">" in _text(node):
            target, *extra = [self.word(child) for child in node.children_by_field_name("destination")] or ["-"]
            self.script.written += [] if NO_FILE.fullmatch(target) else [self.cwd / target]
            if extra and self.script.commands:  # in `git commit 2>&1 -a`, the grammar gives `-a` to the redirection
                self.script.commands[-1].words += extra
        elif node.type == "command":
            words = [*node.children_by_field_name("name"), *node.children_by_field_name("argument")]
            self.run([word for child in words for word in self.expand(child)])

    def run(self, words: list[str]) -> None:
        while words and program_of(words[0]) in WRAPPERS:
            words = words[1:]
            while words and re.match(r"-|\d|\w+=", words[0]):
                self.script.unreadable |= bool(re.match(r"-[CSD]|--(chdir|split)", words[0]))
                self.script.variables.add(words[0].partition("=")[0])
                words = words[2:] if words[0] == "-u" else words[1:]
        if not words:
            return
        program, arguments = program_of(words[0]), words[1:]
        inline = next((n for n, word in enumerate(arguments, 1) if re.fullmatch(r"-\w*c\w*", word)), None)
        if program in ("cd", "pushd", "popd"):
            target = next(
                (word for word in arguments if not re.fullmatch(r"-[LP-]", word)), "~" if program == "cd" else "-"
            )
            self.cwd = self.cwd / (UNKNOWN if target == "-" else os.path.expanduser(target))
        elif program == "eval" or (program in SHELLS and inline and arguments[inline:]):
            text = " ".join(arguments) if program == "eval" else arguments[inline or 0]
            self.script.unreadable |= UNKNOWN in text
            _Reader(self.script, self.cwd, self.depth + 1).read(text.replace(UNKNOWN, "$_"))
        else:
            self.script.unreadable |= program in SHELLS and all(word.startswith("-") for word in arguments)
            self.script.written += [self.cwd / word for word in arguments if program == "tee" and word[:1] != "-"]
            self.script.commands.append(Command(words, self.cwd))

    def expand(self, node: Node) -> list[str]:
        word = self.word(node)
        if (
            re.search(r"[*?\[]", _text(node))
            and not re.search(r"""['"\\]""", _text(node))
            and UNKNOWN not in f"{word}{self.cwd}"
        ):
            return sorted(glob.glob(word, root_dir=self.cwd)) or [word]
        return [word]

    def word(self, node: Node) -> str:
        text = _text(node)
        if node.type in ("word", "number"):
            text = re.sub(r"\\(.)", r"\1", text.replace("\\\n", ""))
            return os.path.expanduser(text) if text.startswith("~") else text
        if node.type == "raw_string":
            return text[1:-1]
        if node.type == "string":
            inner = text[1:-1]
            for child in node.named_children:
                inner = (
                    inner
                    if child.type == "string_content"
                    else inner.replace(_text(child).strip(), self.word(child), 1)
                )
            return re.sub(r'\\([\\"$`])', r"\1", inner)
        if node.type in ("concatenation", "command_name"):
            joined = "".join(map(self.word, node.children))
            return UNKNOWN if re.search(r"\{\S*(,|\.\.)\S*\}", text) else joined
        return "HEAD" if CURRENT_BRANCH.fullmatch(text.strip()) else self.folder(text.strip())

    def folder(self, expansion: str) -> str:
        if expansion in ("$PWD", "${PWD}", "$(pwd)"):
            return str(self.cwd)
        if expansion == "$(git rev-parse --show-toplevel)" and UNKNOWN not in str(self.cwd):
            here = self.cwd.resolve()
            return next((str(top) for top in (here, *here.parents) if (top / ".git").exists()), UNKNOWN)
        return os.path.expanduser("~") if expansion in ("$HOME", "${HOME}") else UNKNOWN


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
