"""The description and the simulator of the model. Its density is in bandit.stan."""

import numpy as np
from scipy.special import expit, logit

from bmmtools_cli.models.own import (
    Column,
    InputError,
    OwnModel,
    Parameter,
    Priors,
    refuse_rows,
    trial_steps,
)


class Bandit(OwnModel):
    """A person chooses between arms 1 and 2, whose values both start at 0.5.

    P(arm 2) = logistic(beta * (value 2 - value 1)). The chosen arm's value then moves towards the
    reward, by the share alpha of their difference. Each condition starts afresh.
    """

    title = "Rescorla-Wagner learning in a two-armed bandit"
    citation = "Rescorla & Wagner (1972)"
    # A trial depends on earlier ones, so a unit's rows reach Stan whole and in order.
    sequential = True

    # An annotated field is an option: model: {name: bandit.py, reversal: 40}
    reversal: int = 25
    """The arms swap their chances of 0.8 and 0.2 after every so many simulated trials."""

    def parameters(self):
        # In the order of the columns of eta in bandit.stan. All numbers are on the link scale.
        return (
            Parameter(
                "alpha",
                "learning rate",
                link="logit",
                priors=Priors(main="normal(0, 1.5)", effect="normal(0, 1)", sd="exponential(1)"),
                # Calibration simulates from these, so keep them to what an experiment could give.
                calibration=Priors("normal(-0.6, 0.5)", "normal(0, 0.5)", "normal(0, 0.6)"),
                typical=logit(0.35),
                typical_sd=0.6,
            ),
            Parameter(
                "beta",
                "inverse temperature: how closely choices follow values",
                link="log",
                priors=Priors(main="normal(1.5, 1)", effect="normal(0, 1)", sd="exponential(2)"),
                calibration=Priors("normal(1.5, 0.3)", "normal(0, 0.3)", "normal(0, 0.4)"),
                typical=np.log(5),
                typical_sd=0.4,
            ),
        )

    def columns(self):
        # The reward follows from the choice, so it is simulated as a response too.
        return (
            Column("chance1", "probability that arm 1 pays", "input", optional=True),
            Column("chance2", "probability that arm 2 pays", "input", optional=True),
            Column("choice", "the arm that was chosen: 1 or 2", "response"),
            Column("reward", "1 if it paid, else 0", "response"),
        )

    def trials(self, n_trials, given):
        # One unit's inputs. Those that a plan gives under `trials` replace ours.
        if self.reversal < 1:
            raise InputError("reversal must be 1 or more.")
        chance = np.where(np.arange(n_trials) // self.reversal % 2, 0.2, 0.8)
        return {"chance1": chance, "chance2": 1 - chance} | super().trials(n_trials, given)

    def simulate(self, rng, eta, rows, unit):
        if "chance1" not in rows or "chance2" not in rows:
            raise InputError("To simulate rewards, the data need the columns chance1 and chance2.")
        alpha, beta = expit(eta["alpha"]), np.exp(eta["beta"])
        chances = np.column_stack([rows["chance1"], rows["chance2"]])
        value = np.full((unit.max() + 1, 2), 0.5)
        arm, reward = np.zeros(len(unit), int), np.zeros(len(unit))
        for now in trial_steps(unit):  # the rows of one trial, of all units at once
            who = unit[now]
            arm[now] = rng.random(len(now)) < expit(beta[now] * (value[who, 1] - value[who, 0]))
            reward[now] = rng.random(len(now)) < chances[now, arm[now]]
            value[who, arm[now]] += alpha[now] * (reward[now] - value[who, arm[now]])
        return {"choice": arm + 1, "reward": reward}

    def read(self, rows):
        refuse_rows(~np.isin(rows["choice"], [1, 2]), "choice must be 1 or 2.")
        refuse_rows(~np.isin(rows["reward"], [0, 1]), "reward must be 0 or 1.")
        return rows

    def features(self, rows, free):
        # The arguments of Stan's function, in order. Integers arrive as array[] int.
        return {"choice": rows["choice"].astype(int), "reward": rows["reward"]}

    def statistics(self, rows):
        # Of one person in one condition, for the prior and posterior checks.
        stayed, won = np.diff(rows["choice"]) == 0, rows["reward"][:-1] == 1
        return {
            "share rewarded": rows["reward"].mean(),
            "share of stays after a win": stayed[won].mean() if won.any() else np.nan,
            "share of stays after a loss": stayed[~won].mean() if not won.all() else np.nan,
        }

    def extremes(self):
        # Someone who stays after every loss, or after none, tells little about learning.
        return {"share of stays after a loss": (0, 1)}


MODEL = Bandit
