"""The description and the simulator of the model. Its density is in latency.stan."""

import numpy as np

from bmmtools_cli.models.own import Column, OwnModel, Parameter, Priors, refuse_rows


class Latency(OwnModel):
    """A response time is lognormal, with a median and a spread for each person."""

    title = "Lognormal response times"

    def parameters(self):
        # In the order of the columns of eta in latency.stan. All numbers are on the link scale.
        return (
            Parameter(
                "median",
                "median response time, in seconds",
                link="log",
                priors=Priors(main="normal(-0.5, 0.7)", effect="normal(0, 1)", sd="exponential(3)"),
                # Calibration simulates from these, so keep them to what an experiment could give.
                calibration=Priors("normal(-0.5, 0.3)", "normal(0, 0.2)", "normal(0, 0.3)"),
                typical=np.log(0.6),
                typical_sd=0.2,
            ),
            Parameter(
                "spread",
                "SD of a person's log response times",
                link="log",
                priors=Priors(main="normal(-1, 0.7)", effect="normal(0, 0.5)", sd="exponential(4)"),
                calibration=Priors("normal(-1, 0.3)", "normal(0, 0.2)", "normal(0, 0.2)"),
                typical=np.log(0.35),
                typical_sd=0.2,
            ),
        )

    def columns(self):
        # Stan's function gets these, in this order.
        return (Column("rt", "response time, in seconds", "response"),)

    def simulate(self, rng, eta, rows, unit):
        # eta holds one link-scale value per row. Take every random number from rng.
        return {"rt": rng.lognormal(eta["median"], np.exp(eta["spread"]))}

    def read(self, rows):
        refuse_rows(rows["rt"] <= 0, "rt must be above 0.")
        return rows

    def statistics(self, rows):
        # Of one person in one condition, for the prior and posterior checks.
        return {"mean rt (s)": rows["rt"].mean(), "fastest rt (s)": rows["rt"].min()}

    def plausible(self):
        return {"mean rt (s)": (0.1, 10)}


MODEL = Latency
