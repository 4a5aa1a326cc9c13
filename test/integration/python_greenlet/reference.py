"""Plays the scripts on stdin, one a line, on Python's greenlet, and prints a log for each.

python_greenlet_test.cc describes the scripts, and is the same player for weft.
"""

import sys
from collections.abc import Callable, Iterator

from greenlet import GreenletExit, getcurrent, greenlet, settrace


class Fault(Exception):
    pass


def show(received: object) -> str:
    if isinstance(received, GreenletExit):
        return "exit"
    if isinstance(received, tuple):
        return ",".join(map(show, received)) or "nothing"
    return str(received)


class Player:
    def __init__(self, words: list[str]) -> None:
        self.steps: Iterator[tuple[str, ...]] = zip(*[iter(words)] * 4)
        self.cast = [getcurrent()]
        self.log: list[str] = []

    def note(self, text: str) -> None:
        self.log.append(f"{self.cast.index(getcurrent())} {text}")

    def trace(self, event: str, pair: tuple[greenlet, greenlet]) -> None:
        self.note(f"trace {event} {self.cast.index(pair[0])} {self.cast.index(pair[1])}")

    def body(self, *arguments: object) -> int:
        self.note(f"start {show(arguments).replace('exit', 'nothing')}")
        return self.act()

    def send(self, call: Callable[[], object], catches: bool) -> None:
        try:
            self.note(f"got {show(call())}")
        except (Fault, GreenletExit) as error:
            self.note(f"caught {show(error)}")
            if not catches:
                raise

    def act(self) -> int:
        is_main = getcurrent() is self.cast[0]
        for verb, first, second, flag in self.steps:
            number, catches = int(second), flag == "1" or is_main
            who = self.cast[int(first) % len(self.cast)]
            if verb == "new":
                self.cast.append(greenlet(self.body, who if flag == "1" else None))
            elif verb == "switch":
                self.send(lambda: who.switch(*[number] * (number % 3)), catches)
            elif verb == "throw":
                self.send(lambda: who.throw(Fault(number)), catches)
            elif verb == "kill":
                self.send(who.throw, catches)
            elif verb == "reparent":
                try:
                    who.parent = self.cast[number % len(self.cast)]
                except (ValueError, AttributeError):
                    self.note("refused")
            elif verb == "trace":
                settrace(self.trace if flag == "1" else None)
            elif verb == "look":
                parent = -1 if who.parent is None else self.cast.index(who.parent)
                self.note(f"sees {int(bool(who))} {int(who.dead)} {parent}")
            elif verb == "return" and not is_main:
                return number
            elif verb == "raise" and not is_main:
                raise Fault(number) if flag == "1" else GreenletExit()
        return -1

    def play(self) -> str:
        self.act()
        settrace(None)
        for each in self.cast[1:]:
            self.send(each.throw, catches=True)
        return ";".join(self.log)


for line in sys.stdin:
    print(Player(line.split()).play())
