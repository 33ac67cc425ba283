"""`fit_sat`: a Sparse Attention Transformer's graph, with the views that look inside it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from calo_core.base.devices import torch_threads
from calo_core.base.errors import CaloError, require_choice, require_count
from calo_core.base.parallel import one_blas_thread
from calo_core.causal.discovery import discover
from calo_core.causal.graph import CausalGraph
from calo_core.causal.regression.basis import (
    FORM,
    KERNELS,
    LAG,
    PARTNER_LAG,
    SOURCE,
    TARGET,
    owners,
)
from calo_core.data.dataset import Dataset
from calo_core.data.loading import load
from calo_core.data.wording import absent
from calo_core.sat.delays import design_of, source_of, without
from calo_core.sat.links import AsPrinted, Fitted, Trained, scaled
from calo_core.sat.masking import HeldOut, granger_index, steady_share
from calo_core.sat.temporal_attention import first_guess
from calo_core.sat.training import train
from calo_core.sat.verdicts import SURE, Verdict, followed, moving_verdict, steady_verdict

PRESETS = {"default": "sat", "paper": "sat-paper"}
BITS = 0.5 / np.log(2)
"""A Granger index times this is a transfer entropy in bits."""

Pair = tuple[int, int]


def fit_sat(data: Any, *, preset: str = "default", **keywords: Any) -> "Sat":
    """Train a Sparse Attention Transformer.

    Args:
        data: A `Dataset`, or anything that `load` takes.
        preset: "default", or "paper" for Algorithm 1 as printed.
        keywords: Those of `discover`: max_lag (the window, 2k), alpha, seed, knowledge, skip,
            device and progress.
    """
    require_choice("preset", preset, PRESETS)
    data = load(data)
    return Sat(data, discover(data, method=PRESETS[preset], **keywords))


@dataclass(frozen=True, eq=False)
class Sat:
    """A fitted model. Channels go by name, and a `step` is a row number of `steps`."""

    data: Dataset
    graph: CausalGraph
    _latest: dict[Pair, tuple[Verdict, np.ndarray]] = field(
        default_factory=dict, init=False, repr=False
    )
    _verdicts: dict[tuple[str, str], Verdict] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.graph.attention, Fitted):
            raise CaloError(" ".join(["Too few channels are left to fit.", *self.graph.notes]))

    @property
    def model(self) -> Fitted:
        return self.graph.attention

    @property
    def k(self) -> int:
        """How many lags `top_lags` gives: half the window, as in the paper."""
        return max(self.graph.max_lag // 2, 1)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The case and time of each step that the model predicts."""
        series, columns = self.model.series, self.model.steps
        case, time = series.case[columns], series.position[columns]
        if (times := self.data.with_gaps_filled().times) is not None:
            firsts = np.cumsum([0, *map(len, times)])
            time = np.concatenate(times)[firsts[case] + time]
        return pd.DataFrame({"case": case, "time": time})

    def causation(self, *, scale: bool = False) -> np.ndarray:
        """(D, D): the index from masking each source, in bits; or over its largest, from 0 to 1."""
        return np.maximum(scaled(self._index), 0) if scale else self._index * BITS

    def has_head(self, source: str, target: str) -> bool:
        """No head reads the present, past the window, or the timing of an on/off target's switches.
        Such a link keeps the start's delay, and its attention lies on the nearest lag."""
        pair = self._pair(source, target)
        return 0 < self._lag(pair) <= self.graph.max_lag and not self.model.series.on_off[pair[1]]

    def verdict(self, source: str, target: str) -> Verdict:
        """Whether the link's delay holds, switches, drifts or jitters, or is unclear."""
        if (source, target) not in self._verdicts:
            self._verdicts[source, target] = self._track(source, target)[0]
        return self._verdicts[source, target]

    def verdicts(self, most: int | None = None) -> pd.DataFrame:
        """Per link, strongest first: its verdict, shortest and longest lag, and what it follows."""
        links = self.graph.edges()[["source", "target"]][:most]
        found = [self.verdict(*link) for link in links.itertuples(index=False)]
        rows = [(own.kind, own.shortest, own.longest, own.follows) for own in found]
        return links.join(pd.DataFrame(rows, columns=["verdict", "shortest", "longest", "follows"]))

    def attention(self, source: str, target: str) -> np.ndarray:
        """(steps, max_lag): a link's attention on lags 1, 2, ... Each row adds up to 1.

        The paper's model has one for all links: its column sums, over their total.
        """
        if isinstance(self.model, Trained):
            return self._track(source, target)[1]
        self._pair(source, target)
        return self._column_means

    def window(self, source: str, target: str, step: int) -> np.ndarray:
        """(2k, 2k): the attention of each step in the window, oldest first, on lags 1, 2, ...

        The paper's model has the 2k steps before `step`, ours those up to it, where there are any.
        """
        self._check(step)
        if isinstance(self.model, AsPrinted):
            return self._printed(np.array([step]))[0]
        return self.attention(source, target)[max(step + 1 - self.graph.max_lag, 0) : step + 1]

    def top_lags(
        self, source: str, target: str, k: int | None = None, step: int | None = None
    ) -> np.ndarray:
        """The k lags with the largest column sums, largest first: at a step, or over all."""
        require_count("k", k := self.k if k is None else k)
        rows = self.attention(source, target) if step is None else self.window(source, target, step)
        return np.argsort(-rows.sum(axis=0), kind="stable")[:k] + 1

    def variable_attention(self, step: int | None = None) -> np.ndarray:
        """(D, D): each source's share of a target's forecast, at a step or on average."""
        model = self.model
        if step is not None:
            self._check(step)
        if isinstance(model, AsPrinted):
            if step is None:
                return self._by_channel(model.findings.attention)
            with torch.no_grad():
                logits = model.model.run(np.array([step])).logits[0]
            return self._by_channel(logits.softmax(1).T.numpy())
        at = model.steps if step is None else model.steps[step : step + 1]
        sizes = np.zeros((len(model.series.signals),) * 2)
        for target in self._targets:
            design = self._held_out(target).design
            parts = design.solve(design.rows)[:-1, None] * design.columns[:-1, at]
            owner = design.owners[:-1].max(axis=1)
            owner[owner < 0] = target
            for source in np.unique(owner):
                sizes[source, target] = np.abs(parts[owner == source].sum(axis=0)).mean()
        return self._by_channel(sizes / (sizes.sum(axis=0) + 1e-12))

    def lag_profile(self, source: str, target: str) -> pd.DataFrame:
        """Per lag: the mean attention, and the bits lost on held-out steps when it is masked.

        Nothing is solved anew, so a lag counts even where its neighbour could stand in.
        """
        model, (cause, effect) = self._trained, self._pair(source, target)
        held_out, size = self._held_out(effect), self.graph.max_lag
        design, terms = held_out.design, self._past(model.terms[effect])
        coefficients, lags = held_out.coefficients(), np.arange(1, size + 1)
        parts = np.zeros((size, len(design.rows)))

        def delayed(values: np.ndarray, lag: int) -> np.ndarray:
            return np.roll(values, lag) * (design.rows & (design.age >= lag))

        for place in np.flatnonzero(design.of(cause)):
            if place >= len(terms):
                chain = model.heads[effect][cause].chain
                values = np.array([delayed(chain.values, lag) for lag in lags.tolist()])
                parts[: chain.max_lag] += (
                    coefficients[place] * chain.posterior().forward.T * values[: chain.max_lag]
                )
            elif (term := terms[place])[FORM] < len(KERNELS):
                for lag, tap in enumerate(np.trim_zeros(KERNELS[term[FORM]]), term[LAG]):
                    values = delayed(model.series.values[cause], lag)
                    parts[min(lag, size) - 1] += coefficients[place] * tap * values
            else:
                column = design.columns[place] - design.columns[place, design.rows].mean()
                lag = term[LAG if term[SOURCE] == cause else PARTNER_LAG]
                parts[lag - 1] += coefficients[place] * column * design.rows
        errors, attention = held_out.errors(), self.attention(source, target).mean(axis=0)
        masked = granger_index(errors + parts, errors) * BITS
        return pd.DataFrame({"lag": lags, "attention": attention, "masked": masked})

    def delays(self, source: str, target: str) -> pd.DataFrame:
        """Per step: the likeliest delay, its attention, and the range that holds 90% of that."""
        attention = self.attention(source, target)
        below, tail = attention.cumsum(axis=1), (1 - SURE) / 2
        return self.steps.assign(
            delay=attention.argmax(axis=1) + 1,
            attention=attention.max(axis=1),
            low=(below < tail).sum(axis=1) + 1,
            high=(below < 1 - tail).sum(axis=1) + 1,
        )

    def forecasts(self, source: str, target: str) -> pd.DataFrame:
        """The target, standardised, and its held-out forecasts with and without the source."""
        model, (cause, effect) = self._trained, self._pair(source, target)
        held_out, series = self._held_out(effect), model.series
        observed = np.where(series.observed[effect], series.values[effect], np.nan)
        known = np.where(held_out.design.rows, observed, np.nan)
        return self.steps.assign(
            observed=observed[model.steps],
            with_source=(known - held_out.errors())[model.steps],
            without_source=(known - held_out.errors(cause))[model.steps],
        )

    def held_out_errors(self) -> pd.DataFrame:
        """Per channel, the mean squared error of the start's forecasts and of the final ones."""
        model, rows = self._trained, []
        for target in self._targets:
            start = design_of(model.series, target, self._past(model.start_terms[target]), {}, 1)
            both = HeldOut(start), self._held_out(target)
            used = start.rows & both[1].design.rows
            errors = [np.square(own.errors()[used]).sum() / max(used.sum(), 1) for own in both]
            rows.append((model.series.signals[target].channel, *errors))
        table = pd.DataFrame(rows, columns=["channel", "start", "trained"])
        return table.groupby("channel", sort=False, as_index=False).mean()

    def start_scores(self) -> np.ndarray:
        """(D, D): the start's log Bayes factors, before any delay is followed."""
        scores = self._by_channel(self._trained.start_scores)
        return np.where(np.isnan(self.graph.scores), np.nan, scores)

    def _track(self, source: str, target: str) -> tuple[Verdict, np.ndarray]:
        """Several views read one link's attention in a row."""
        pair = self._pair(source, target)
        if not self.has_head(source, target):
            lag, attention = self._lag(pair), np.zeros((len(self.model.steps), self.graph.max_lag))
            attention[:, np.clip(lag, 1, self.graph.max_lag) - 1] = 1
            return Verdict("unclear", lag, lag, 0), attention
        if (found := self._latest.get(pair)) is None:
            with one_blas_thread(), torch_threads(1):
                found = self._tracked(*pair, self._lag(pair))
            found[1].flags.writeable = False
            self._latest.clear()
            self._latest[pair] = found
        return found

    def _lag(self, pair: Pair) -> int:
        return int(self.graph.lags[tuple(self._places[[*pair]])])

    def _tracked(self, cause: int, effect: int, lag: int) -> tuple[Verdict, np.ndarray]:
        """A link without a head gets one here, beside all else that drives its target."""
        model, size = self._trained, self.graph.max_lag
        series, heads = model.series, model.heads.get(effect, {})
        if (head := heads.get(cause)) is None:
            design, terms = model.design(cause, effect, lag, size), model.terms[effect]
            source = source_of(series, cause, "nonlinear" not in self.graph.settings["skip"])
            head = train(design, source, *first_guess(design, source)[:2], torch.device("cpu"))
            if not head.moves:
                own = [lag, *terms[terms[:, SOURCE] == cause, LAG].tolist()]
                doubted = any(model.heads.values())
                steady = steady_verdict(design, source, head, lag, own, model.reach, doubted)
                return steady[0], steady[1][model.steps]
        verdict, attention = moving_verdict(head)
        attention = np.pad(attention[model.steps], [(0, 0), (0, size - attention.shape[1])])
        switches = []
        for switch in verdict.switches:
            rows = np.searchsorted(model.steps[:-1], [switch.step, switch.earliest, switch.latest])
            step, earliest, latest = rows.tolist()
            switches.append(switch._replace(step=step, earliest=earliest, latest=latest))
        verdict = replace(verdict, switches=tuple(switches))
        # The raw levels, as a delay may follow the very season that was taken out.
        levels = pd.DataFrame(series.raw[self._targets].T).ffill().rank().fillna(0).to_numpy().T
        if found := followed(attention @ np.arange(size), levels[:, model.steps - 1]):
            verdict = replace(verdict, follows=series.channels[found[0]], correlation=found[1])
        return verdict, attention

    def _held_out(self, target: int) -> HeldOut:
        """A forecast attends by the steps before it alone."""
        model = self._trained
        chains = {row: head.chain for row, head in model.heads.get(target, {}).items()}
        aligned = {row: chain.attend(chain.posterior().forward) for row, chain in chains.items()}
        return HeldOut(design_of(model.series, target, self._past(model.terms[target]), aligned, 1))

    def _past(self, terms: np.ndarray) -> np.ndarray:
        """Those that a forecast can use. Hidden drivers are estimated from later steps too, and the
        curves of a pair that failed its test were chosen to fit a few steps."""
        terms = without(terms, np.flatnonzero(self.model.series.hidden).tolist())
        sources, linked = owners(terms), self.graph.holds() | self.graph.undirected
        passed = linked[self._places[sources], self._places[terms[:, TARGET, None]]]
        return terms[(terms[:, FORM] < len(KERNELS)) | (passed | (sources < 0)).all(axis=1)]

    @cached_property
    def _index(self) -> np.ndarray:
        if isinstance(self.model, AsPrinted):
            return self._by_channel(self.model.findings.index)
        index = np.zeros((len(self.model.series.signals),) * 2)
        for target in self._targets:
            held_out = self._held_out(target)
            errors, sources = held_out.errors(), held_out.design.owners
            for source in np.unique(sources[sources >= 0]):
                both = held_out.errors(source), errors
                index[source, target] = granger_index(*both) * steady_share(*both)
        return np.where(np.isnan(self.graph.scores), np.nan, self._by_channel(index))

    @property
    def _trained(self) -> Trained:
        if not isinstance(self.model, Trained):
            raise CaloError("The paper's model holds out no steps and has no lags of a link's own.")
        return self.model

    @cached_property
    def _column_means(self) -> np.ndarray:
        parts = np.array_split(np.arange(len(self.steps)), len(self.steps) // 200 + 1)
        return np.vstack([self._printed(part).mean(axis=1) for part in parts])

    def _printed(self, steps: np.ndarray) -> np.ndarray:
        assert isinstance(self.model, AsPrinted)
        with torch.no_grad():
            return self.model.model.run(steps).temporal.flip(2).numpy()

    def _check(self, step: int) -> None:
        require_count("step", step, 0)
        if step >= len(self.steps):
            raise CaloError(f"step must be below {len(self.steps):,}, not {step:,}.")

    @property
    def _targets(self) -> list[int]:
        """The signals that are no hidden drivers. They come first."""
        return list(range(len(self._places)))

    @cached_property
    def _places(self) -> np.ndarray:
        """Each of those signals' channel."""
        names = [
            signal.channel for signal in self.model.series.signals if signal.channel is not None
        ]
        return np.array([self.graph.channels.index(name) for name in names])

    def _pair(self, source: str, target: str) -> Pair:
        """As signals. Of a channel's several states, the surest pair speaks for all."""
        used = [self.graph.channels[place] for place in self._places]
        for name in (source, target):
            if name not in used:
                raise absent("The model", "channel", name, list(dict.fromkeys(used)))
        ends = ([row for row, own in enumerate(used) if own == name] for name in (source, target))
        model, pairs = self.model, [(cause, effect) for cause, effect in product(*ends)]
        return min(pairs, key=model.log_p.__getitem__) if isinstance(model, Trained) else pairs[0]

    def _by_channel(self, matrix: np.ndarray) -> np.ndarray:
        """The largest among each pair's signals; NaN for a channel that was set aside."""
        full, count = np.full(self.graph.scores.shape, np.nan), len(self._places)
        np.fmax.at(full, np.ix_(self._places, self._places), matrix[:count, :count])
        return full
