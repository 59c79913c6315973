"""One Atari emulator whose state can be saved. Run as a script, it takes walks for its parent.

ale-py holds Python's lock, so a second core needs a second process. This file imports nothing of
the package, which lets that process start at once and without JAX.
"""

import sys
import weakref
from typing import Any

import numpy as np
from PIL import Image

FRAME_SKIP, NUM_ACTIONS = 4, 18
# Each pixel of an observation is the mean of this many of the screen's, across and down.
_BLOCK = 4, 5


def frames_of(move: int, held: int) -> list[int]:
    """The actions that a step's frames execute, if the frame before them executed `held`.

    A move is action + 18·k, for a step whose first k frames stick to the action before.
    """
    stuck, action = divmod(move, NUM_ACTIONS)
    return [held] * stuck + [action] * (FRAME_SKIP - stuck)


class Console:
    def __init__(self, rom: str, resets: bool = False) -> None:
        import ale_py

        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        self.ale, self._state_class = ale_py.ALEInterface(), ale_py.ALEState
        # The command exits without collecting garbage, and ale-py would then report a leak.
        weakref.finalize(self, vars(self).clear)
        # Moves bring their own stickiness, so that a route holds what was really executed.
        self.ale.setFloat("repeat_action_probability", 0.0)
        self._rom, self.resets = rom, resets
        self._load()
        self.actions = [action.value for action in self.ale.getMinimalActionSet()]
        self._held = 0
        self._screens = np.stack([self.ale.getScreenGrayscale()] * 2)
        self.start, self.first_observation = self.save(), self.observe()
        self._must_reload = False
        self._must_reload = not self._start_is_saved_whole()
        self.restore(self.start)

    def _load(self) -> None:
        self.ale.loadROM(self._rom)
        if self.resets:
            self.ale.reset_game()

    def _start_is_saved_whole(self) -> bool:
        """Not so in Q*bert or Tetris, whose start plays on differently once it is restored."""
        ends = []
        for _ in range(2):
            for _ in range(FRAME_SKIP):
                self.ale.act(0)
            ends.append(self.save())
            self.restore(self.start)
        return np.array_equal(ends[0], ends[1])

    def save(self) -> np.ndarray:
        return np.frombuffer(self.ale.cloneState().serialize() + bytes([self._held]), np.uint8)

    def restore(self, state: np.ndarray) -> None:
        """The emulator trusts these bytes, so they must come from `save`, and never from a file."""
        if self._must_reload and np.array_equal(state, self.start):
            self._load()
        else:
            self.ale.restoreState(self._state_class(state[:-1].tobytes()))
        self._held = int(state[-1])

    def step(self, move: int) -> int:
        return self.play(frames_of(move, self._held))

    def play(self, actions: list[int]) -> int:
        """Two frames or more, and their reward."""
        *frames, self._held = actions
        reward = sum(map(self.ale.act, frames))
        self.ale.getScreenGrayscale(self._screens[0])
        reward += self.ale.act(self._held)
        self.ale.getScreenGrayscale(self._screens[1])
        return reward

    def screen(self) -> np.ndarray:
        """The brighter of the last two frames, as some games draw a thing in every other one."""
        return np.maximum(*self._screens)

    def observe(self) -> np.ndarray:
        return np.asarray(Image.fromarray(self.screen()).reduce(_BLOCK))[..., None]

    def records(self, steps: int) -> tuple[np.dtype, np.dtype]:
        """The layouts of an order for a walk, and of each step of the answer."""
        state = "state", np.uint8, self.start.shape
        order: list[Any] = [state, ("moves", np.uint8, (steps,)), ("most_steps", np.int32)]
        order += [("ends_at_death", bool)]
        answer: list[Any] = [state, ("observation", np.uint8, self.first_observation.shape)]
        answer += [("reward", np.float32), ("room", np.uint8)]
        answer += [(flag, bool) for flag in ("is_taken", "is_over", "is_fatal")]
        return np.dtype(order), np.dtype(answer)

    def walk(self, order: Any, answer: np.ndarray, room_byte: int) -> None:
        self.restore(order["state"])
        lives = self.ale.lives()
        for index, move in enumerate(order["moves"][: order["most_steps"]].tolist()):
            reward, is_over = self.step(move), self.ale.game_over()
            is_fatal = order["ends_at_death"] and (is_over or self.ale.lives() < lives)
            lives, room = self.ale.lives(), self.ale.getRAM()[room_byte]
            answer[index] = self.save(), self.observe(), reward, room, True, is_over, is_fatal
            if is_over or is_fatal:
                break


def serve(rom: str, steps: int, room_byte: int, resets: int) -> None:
    """Until its parent closes the pipe, or dies."""
    console = Console(rom, bool(resets))
    order, step = console.records(steps)
    # Under PYTHONUNBUFFERED, sys.stdout drops the rest of a write when the job is suspended.
    with open(sys.stdout.fileno(), "wb") as parent:
        while len(given := sys.stdin.buffer.read(order.itemsize)) == order.itemsize:
            answer = np.zeros(steps, step)
            console.walk(np.frombuffer(given, order)[0], answer, room_byte)
            parent.write(answer.tobytes())
            parent.flush()


if __name__ == "__main__":
    serve(sys.argv[1], *map(int, sys.argv[2:]))
