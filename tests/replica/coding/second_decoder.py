"""docs/link-protocol-state.md in plain Python, in the page's order and names. It takes nothing from the gateway.

If a change to the coder makes this disagree, the protocol has changed, and released gateways will disagree too.
"""

from copy import deepcopy
from dataclasses import dataclass, field

S, ONE = 10_000, 2**30
ZERO = (0, 0, 0)


class Mismatch(Exception):
    pass


def clamp(v, n):
    return max(-n, min(n, v)) if isinstance(v, int) else tuple(clamp(each, n) for each in v)


def largest(v):
    return max(map(abs, v))


def add(*vectors):
    return tuple(map(sum, zip(*vectors, strict=True)))


def scale(v, times, over=1):
    return tuple(each * times // over for each in v)


def rough(v, step):
    return (v >= step) + (v >= 3 * step) + (v >= 8 * step)


def step_of(s):
    return ((16, 19, 23, 27)[s % 4] << s // 4) >> 2


def at(field, size, age, hint):
    return 8018 + (((field * 6 + size) * 8 + age) * 4 + hint) * 24


def log(v):
    e = v.bit_length() - 1
    return 4 * e + (v << 2 >> e & 3)


def magnitude(v, step):
    return log(8 * abs(v) + step) - log(step)


def R(p):
    return (p + 2**29) >> 30


def compose(a, b):
    (aw, ax, ay, az), (bw, bx, by, bz) = a, b
    w = R(aw * bw - ax * bx - ay * by - az * bz)
    x = R(aw * bx + ax * bw + ay * bz - az * by)
    y = R(aw * by - ax * bz + ay * bw + az * bx)
    z = R(aw * bz + ax * by - ay * bx + az * bw)
    k = (3 * ONE - R(w * w + x * x + y * y + z * z)) >> 1
    return R(w * k), R(x * k), R(y * k), R(z * k)


def rodrigues(p):
    s = R(sum(each * each for each in p))
    return (ONE - s) * ONE // (ONE + s), *scale(p, 2 * ONE, ONE + s)


def matrix(w, x, y, z):
    return (
        (ONE - R(2 * (y * y + z * z)), R(2 * (x * y - w * z)), R(2 * (x * z + w * y))),
        (R(2 * (x * y + w * z)), ONE - R(2 * (x * x + z * z)), R(2 * (y * z - w * x))),
        (R(2 * (x * z - w * y)), R(2 * (y * z + w * x)), ONE - R(2 * (x * x + y * y))),
    )


def to_world(q, v):
    return tuple(R(a * v[0] + b * v[1] + c * v[2]) for a, b, c in matrix(*q))


def to_body(q, v):
    return tuple(R(a * v[0] + b * v[1] + c * v[2]) for a, b, c in zip(*matrix(*q), strict=True))


@dataclass
class State:
    tick: int = 0
    location: tuple = ZERO
    attitude: tuple = (ONE, 0, 0, 0)
    velocity: tuple = ZERO
    acceleration: tuple = ZERO
    spin: tuple = ZERO
    joints: list = field(default_factory=lambda: [0] * 32)
    clock: int = 0
    appearance: int = 0
    form: int = 0
    grade: int = 0
    last: list = field(default_factory=lambda: [0] * 47)
    follows: list = field(default_factory=lambda: [0] * 32)
    usual: list = field(default_factory=lambda: [0] * 18)
    span: int = 0
    surprise: list = field(default_factory=lambda: [0] * 15)
    trend: list = field(default_factory=lambda: [0] * 15)
    drift: list = field(default_factory=lambda: [0] * 15)

    algorithm = property(lambda self: self.form & 15)
    used = property(lambda self: min(32, self.form >> 4 & 63))
    accelerates = property(lambda self: self.algorithm in (4, 5) or self.algorithm >= 8)
    turns = property(lambda self: self.algorithm in (3, 4, 7, 8))
    in_body_axes = property(lambda self: self.algorithm >= 6)
    reckoned = property(lambda self: 2 <= self.algorithm <= 9 and not (self.form & 0xC00 or self.appearance >> 21 & 1))

    def world_velocity(self):
        return clamp(to_world(self.attitude, self.velocity), 2**28) if self.in_body_axes else self.velocity

    def timestamp(self):
        return 2 * ((self.clock + self.tick % 36_000_000 * 2**31 // 36_000_000) % 2**31) + (self.form >> 14 & 1)


class Reader:
    def __init__(self, data):
        self.rest = bytes(data)

    def take(self, size):
        if size > len(self.rest):
            raise EOFError
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def integer(self, size):
        return int.from_bytes(self.take(size))

    def varint(self):
        byte = self.integer(1)
        return byte if byte < 0x80 else byte - 0x80 + (self.varint() << 7)

    def signed(self):
        value = self.varint()
        return -(value + 1) // 2 if value % 2 else value // 2


class RangeDecoder:
    def __init__(self, body, model):
        self.model, self.decisions, self.bytes = model, [], iter(body[4:])
        self.range, self.code = 2**32 - 1, int.from_bytes(body[:4].ljust(4, b"\0"))

    def decide(self, chance):
        split = (self.range >> 15) * chance
        bit = int(self.code < split)
        self.code, self.range = (self.code, split) if bit else (self.code - split, self.range - split)
        while self.range < 2**24:
            self.range, self.code = self.range * 256, (self.code * 256 + next(self.bytes, 0)) % 2**32
        return bit

    def bit(self, cell):
        lean, _ = self.model.get(cell, (0, 0))
        self.decisions.append((cell, self.decide(16384 + clamp(lean >> 7, 16368))))
        return self.decisions[-1][1]

    def weight(self, rule, i):
        return self.model.get((rule, i), 0)

    def size(self, c):
        e = 0
        while e < 40 and self.bit(c + 2 + min(e, 15)):
            e += 1
        v = 2 + self.bit(c + 18 + min(e - 1, 5)) if e else 1
        for _ in range(e - 1):
            v = 2 * v + self.decide(16384)
        return v

    def number(self, c):
        return (-1 if self.bit(c + 1) else 1) * self.size(c) if self.bit(c) else 0

    def flips(self, c, n, v):
        below = 0
        for i in range(n):
            below = self.bit(c + 4 * i + 2 * (v >> i & 1) + below)
            v ^= below << i
        return v


class Update:
    def __init__(self, coder, frame, old, whole):
        self.coder, self.old, self.whole, self.new = coder, old, whole, deepcopy(old)
        self.new.tick, elapsed = frame.tick, max(0, frame.tick - old.tick)
        self.age = 7 if whole else min(6, (elapsed // 800).bit_length())
        self.t = min(elapsed, 3600 * S) if old.reckoned and not whole else 0
        self.curve, self.moving = min(self.t, 20 * S), not whole and old.form >> 15 & 1
        self.gain = clamp(scale(old.acceleration, self.curve, S), 2**26) if old.accelerates else ZERO
        self.learning, self.v0, stood = frame.learning, old.world_velocity(), elapsed if self.moving else 0
        self.looks()
        self.step = step_of(max(0, min(63, frame.scale + self.new.grade)))
        self.angle = step_of(max(0, min(46, frame.angle_scale + self.new.grade)))
        self.joint_step = self.angle * (2 if frame.scale >= 33 and not frame.fine else 1)
        self.hold = max(S, min(64 * S, stood)) * (8 if frame.fine else 1) * (2 if whole else 1)
        if self.learning and self.moving and abs(old.surprise[4]) + abs(old.surprise[5]) > 64 * self.step:
            self.hold = max(6500, min(64 * S, stood))
        self.T, self.span = max(200, min(8 * S, stood)), max(200, old.span)
        pace = self.moving + (largest(self.v0) >= 40 * 4096)
        self.kind = 12 if whole else 4 * pace + 2 * old.accelerates + (self.new.used > 0)
        self.cues = [16, magnitude(min(stood, 64 * S), S), magnitude(largest(self.v0), 2**14), 0, 0, 0]
        turn = self.attitude()
        self.new.velocity = self.velocity() if self.new.form >> 15 & 1 else ZERO
        self.new.location = clamp(add(old.location, self.move()), 2**39)
        self.new.acceleration = self.acceleration() if self.new.form >> 16 & 1 else ZERO
        self.new.spin = self.spin() if self.new.form >> 17 & 1 else ZERO
        for j in range(32):
            self.new.joints[j] = self.joint(j, turn) if j < self.new.used else 0
        self.clock()
        self.new.span = self.T if self.learning else old.span

    def coded(self, f, c, step, limit):
        last, n = self.new.last, self.coder.number(c)
        r = clamp(clamp(-n if last[f] < 0 else n, limit // step + 1) * step, limit)
        last[f] = r.bit_length() if r >= 0 else -(-r).bit_length()
        return r

    def residual(self, f, hint, step, limit):
        last = self.new.last
        size = last[f] and max(1, min(5, abs(last[f]) - step.bit_length() + 1))
        return self.coded(f, at(min(f, 17), size, self.age, hint), step, limit)

    def learned(self, f, step, limit, features, related):
        new, g, weight = self.new, min(f, 17), self.coder.weight
        rule = 18 * self.kind + g
        e = clamp((sum(weight(rule, i) * each for i, each in enumerate(features)) + 128) // 256, limit)
        e = 0 if 16 * abs(e) < step * weight(rule, 20) else e
        own = log(step) >> 1, magnitude(1 << abs(new.last[f]) >> 1, step), new.usual[g] >> 2
        cues = *self.cues, *own, magnitude(e, step), magnitude(related, step)
        total = sum(weight(rule, 9 + i) * each for i, each in enumerate(cues))
        level = max(0, min(23, (total + 64 * cues[8]) * 3 // 256))
        r = self.coded(f, 109_394 + (rule * 24 + level) * 24, step, limit)
        m = min(63, magnitude(r, step))
        new.usual[g] += m - (new.usual[g] + 3 >> 2)
        self.cues[3:] = min(63, cues[3] + (m >> 2)), m, cues[4]
        return clamp(e + r, limit)

    def learned_triple(self, f, step, limit, hints, unit):
        new, T, r, along, extent = self.new, self.T, [0, 0, 0], 0, 0
        for a in 2, 1, 0:
            g = f + a
            go = clamp(new.surprise[g] * T // self.span, 2**24)
            history = go, new.trend[g] * T // S, new.surprise[g], new.drift[g] * T // (T + 4 * S)
            beyond = clamp((along << 8) // (extent + (step // unit) ** 2 + 1), 512) * go >> 8
            features = *history, *(hint[a] for hint in hints), beyond, clamp(r[2] // unit, 2**24)
            features = clamp(scale(features, unit), 2**30)
            r[a] = self.learned(g, step, limit, features, features[4])
            along, extent = along + (clamp(r[a] // unit, 2**24) - go) * go, extent + go * go
        return tuple(r)

    def remember(self, f, v):
        new = self.new
        for g, each in enumerate(clamp(v, 2**24) if self.learning and not self.whole else (), f):
            new.trend[g] = clamp(new.surprise[g] * S // self.span, 2**24)
            new.drift[g] = clamp(new.drift[g] * 4 * S // (4 * S + self.T) + each, 2**24)
            new.surprise[g] = each

    def triple(self, f, step, limit, hints, hint=None, unit=1):
        if self.learning:
            return self.learned_triple(f, step, limit, hints, unit)
        z = self.residual(f + 2, hint or 0, step, limit)
        y = self.residual(f + 1, rough(abs(z), step) if hint is None else hint, step, limit)
        return self.residual(f, rough(largest((z, y)), step) if hint is None else hint, step, limit), y, z

    def rate(self, f, step, expected, hints):
        return clamp(add(expected, self.triple(f, step, 2**29, hints)), 2**28)

    def other_rate(self, f, step, was, cause):
        rate = self.rate(f, step, was, (scale(self.new.surprise[cause : cause + 3], S, self.T), was, ZERO))
        self.remember(f, add(rate, scale(was, -1)))
        return rate

    def looks(self):
        coder, new = self.coder, self.new
        pace = self.moving * (1 + min(14, magnitude(largest(self.v0), 4096) >> 1))
        cell = 7506 + (pace * 4 + rough(-self.old.surprise[3], 1024)) * 8 if self.learning else 2
        if coder.bit(cell + self.age):
            if coder.bit(10 + self.whole):
                new.form = coder.flips(32, 18, new.form)
            if coder.bit(12 + self.whole):
                new.appearance = coder.flips(160, 32, new.appearance)
            new.grade = clamp(new.grade + coder.number(at(20, 0, self.whole, 0)), 64)

    def attitude(self):
        old, new, spun = self.old, self.new, ZERO
        if self.t > 0 and old.turns:
            spun = clamp(scale(old.spin, self.curve * 4096, S), ONE)
            new.attitude = compose(new.attitude, rodrigues(spun))
        slip, pull = to_body(old.attitude, self.v0), scale(old.surprise[3:6], self.T, self.span)
        swings = (scale((0, -v[2], v[1]), 65536, largest(self.v0) + 4096) for v in (slip, pull))
        p = self.triple(0, self.angle * 4096, ONE, (scale(spun, 1, 4096), *swings), unit=4096)
        new.attitude = compose(new.attitude, rodrigues(p))
        self.remember(0, scale(p, 1, 4096))
        return ZERO if self.whole else scale(p, 1, 4096)

    def velocity(self):
        old, new = self.old, self.new
        if old.in_body_axes:
            expected = add(old.velocity, self.gain)
        elif old.accelerates:
            expected = to_body(new.attitude, add(old.velocity, self.gain))
        else:
            expected = to_body(old.attitude, old.velocity)
        straight = to_body(new.attitude, add(self.v0, self.gain))
        swing = add(to_body(old.attitude, add(self.v0, self.gain)), scale(straight, -1))
        _, pitch, yaw = scale(new.trend[:3], self.T, S)
        sideways = self.T * 4096 // S, yaw * expected[0] // 65536, -pitch * expected[0] // 65536
        velocity = self.rate(3, max(1, self.step * S // self.hold), expected, (swing, expected, sideways))
        self.remember(3, add(velocity, scale(straight, -1)))
        return velocity if new.in_body_axes else clamp(to_world(new.attitude, velocity), 2**28)

    def move(self):
        if self.whole:
            return self.triple(6, self.step, 2**40, (ZERO, ZERO, ZERO))
        v0, v1, g = self.v0, self.new.world_velocity(), ZERO if self.old.in_body_axes else self.gain
        change = add(v1, scale(v0, -1), scale(g, -1))
        bend = scale(change, min(self.t, 4 * S if self.moving else S // 2), 2 * S)
        b, c = (to_body(self.new.attitude, clamp(each, ONE)) for each in (bend, change))
        hints = b, scale(c, min(self.t, S), 2 * S), scale(c, 4096, largest(c) + 1024)
        r = self.triple(6, self.step, 2**31, hints, rough(largest(bend), self.step))
        self.remember(6, r)
        return add(scale(v0, self.t, S), scale(g, self.curve, 2 * S), bend, to_world(self.new.attitude, r))

    def acceleration(self):
        s = max(1, 2 * self.step * S // self.hold) if self.new.accelerates else 8 * self.step
        return self.other_rate(9, s, self.old.acceleration, cause=3)

    def spin(self):
        if self.new.in_body_axes:
            s = max(1, min(self.angle, self.step * 65536 // (largest(self.new.velocity) + 1)) * S // self.hold)
        else:
            s = max(1, self.angle * S // self.hold) if self.new.turns else 8 * self.angle
        return self.other_rate(12, s, self.old.spin, cause=0)

    def joint(self, j, turn):
        was, follows, counter = self.old.joints[j], self.new.follows, (0, -turn[1], -turn[2])
        follows_a_rest = j > 0 and self.new.joints[j - 1] == 0
        cell = 7250 + 64 * min(j, 3) + 32 * follows_a_rest + 8 * follows[j] + rough(abs(was), self.joint_step)
        if was != 0 and self.coder.bit(cell if self.learning else 14 + min(j, 15)):
            follows[j] = 0
            return 0
        hint = 3 if follows[j] else min(2, rough(largest(turn), 2 * self.joint_step))
        if self.learning:
            last = self.new.last[15 + j]
            again = (1 << abs(last) >> 1) * (-1 if last < 0 else 1)
            features = was, turn[1], turn[2], counter[follows[j]], again, was * self.T // (8 * S)
            r = self.learned(15 + j, self.joint_step, 2**32 - 2, features, was)
        else:
            r = self.residual(15 + j, hint, self.joint_step, 2**32 - 2)
        value, best = clamp(was + counter[follows[j]] + r, 2**31 - 1), abs(r)
        for k in range(3):
            miss = 2 * abs(value - was - counter[k])
            if miss + self.joint_step < best:
                follows[j], best = k, miss
        return value

    def clock(self):
        new = self.new
        s = 59 if new.form >> 10 & 1 else max(59, min(11930, self.step * 596523 // (largest(new.velocity) + 1)))
        new.clock = (new.clock + s * self.coder.number(at(19, min(5, (s // 236).bit_length()), self.whole, 0))) % 2**31


class Frame:
    def __init__(self, number, tick, payload):
        reader = Reader(payload)
        first, second, modes = reader.integer(1), reader.integer(1), reader.varint()
        distance, self.listed, self.learning = modes >> 2, modes & 2, modes & 1
        self.number, self.tick, self.generation, self.scale = number, tick, first >> 6, first & 63
        self.fine, self.angle_scale = second & 0x40, second & 63
        self.horizon = above = number - distance if distance else 0
        self.voids = []
        for _ in range(reader.varint() if second & 0x80 else 0):
            last = above - reader.varint()
            above = last - reader.varint()
            self.voids.append(range(above, last + 1))
        self.count, self.checksum, self.body = reader.varint(), reader.integer(2), reader.rest
        self.states, self.wholes, self.decisions = {}, set(), []

    def lessons(self, coder):
        for _ in range(4 if self.learning else 0):
            if not coder.bit(1):
                break
            rule = (coder.size(at(21, 0, 0, 0)) - 1) % 234
            for i in range(21):
                weight = clamp(coder.weight(rule, i) + coder.number(at(21, 1, 0, i >= 9)), 32767)
                coder.decisions.append(((rule, i), weight))

    def flagged_gap(self, coder, baselines, after):
        for gap in range(1, 513):
            context, old = int(gap == 1), baselines.get(after + gap)
            if old:
                elapsed = max(0, self.tick - old.tick)
                age = magnitude(elapsed, S)
                late = max(0, min(11, age - magnitude(old.span, S) + 8))
                if 8 * abs(elapsed - old.span) < old.span:
                    late = 16 + 32 * (elapsed - old.span) // old.span
                context = 2 + min(15, age >> 1) + 16 * context
                if old.form >> 15 & 1:
                    unrest = min(3, sum(old.usual[1:5]) // 40)
                    context = 64 + (min(23, age) * 20 + late) * 4 + unrest
            if coder.bit(5202 + context):
                return gap
        return 513

    def decode(self, baselines, model):
        """Fills in `states`, by slot, and returns their checksum."""
        coder, slot, usual, whole, before, total = RangeDecoder(self.body, model), -1, 0, 0, State(), 0
        self.lessons(coder)
        for place in range(self.count):
            if len(coder.decisions) >= 257_536:
                raise Mismatch
            gap = self.flagged_gap(coder, baselines, slot) if self.listed else 0
            if gap in (0, 513):
                gap = max(0, gap - 1) + coder.size(at(18, 0, min(6, (usual >> 3).bit_length()) if place else 7, whole))
            slot, usual = slot + gap, usual + min(gap, 256) - (usual >> 2)
            if slot >= 2**18:
                raise Mismatch
            whole = 1 if slot not in baselines else coder.bit(0)
            kept = ("tick", "location", "attitude", "clock", "appearance", "form", "grade", "usual")
            old = State(**{name: getattr(before, name) for name in kept}) if whole else baselines[slot]
            self.states[slot] = before = new = Update(coder, self, old, whole).new
            self.wholes |= {slot} if whole else set()
            motion = (
                *new.location,
                *new.attitude,
                *new.velocity,
                *new.acceleration,
                *new.spin,
                *new.joints[: new.used],
            )
            for value in (slot, new.form, new.appearance, new.clock, *motion):
                total = (total * 69069 + value) % 2**32
        self.decisions = coder.decisions
        return (total ^ total >> 16) & 0xFFFF


class Receiver:
    """It refuses an overtaken frame only when it must, by keeping every committed frame and starting from nothing."""

    def __init__(self):
        self.highest = 0
        self.begin(0)

    def begin(self, generation):
        self.generation, self.horizon, self.uncommitted, self.committed = generation, 0, {}, []
        self.baselines, self.model = {}, {}

    def commit(self, frame):
        self.committed.append(frame)
        self.baselines |= frame.states
        teaches = frame.learning or not frame.fine or frame.number % 4 == 0
        for cell, bit in frame.decisions if teaches else ():
            if isinstance(cell, tuple):  # a weight, and its new value
                self.model[cell] = bit
                continue
            lean, count = self.model.get(cell, (0, 0))
            lean += (((2**21 if bit else -(2**21)) - lean) * (65536 // (count + 2))) >> 16
            self.model[cell] = lean, min(count + 1, 254)

    def as_at(self, horizon):
        earlier = Receiver()
        for frame in self.committed:
            if frame.number <= horizon:
                earlier.commit(frame)
        return earlier

    def take(self, number, tick, payload):
        """The decoded frame, or None if it is late."""
        frame = Frame(number, tick, payload)
        if frame.generation != self.generation:
            if number < self.highest:
                return None
            self.begin(frame.generation)
        self.highest = max(self.highest, number)
        if number <= self.horizon:
            return None
        if frame.horizon > self.horizon:
            for each in sorted(each for each in self.uncommitted if each <= frame.horizon):
                passed = self.uncommitted.pop(each)
                if not any(each in void for void in frame.voids):
                    self.commit(passed)
            self.horizon = frame.horizon
        known = self.as_at(frame.horizon) if frame.horizon < self.horizon else self
        if frame.decode(known.baselines, known.model) != frame.checksum:
            raise Mismatch
        self.uncommitted[number] = frame
        return frame
