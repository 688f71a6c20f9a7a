import os
import signal

import numpy as np
import pytest
from scipy.integrate import quad

from straystars.config.binaries import Binaries
from straystars.galaxy.constants import G_KPC_KMS2_PER_MSUN
from straystars.mocks.binaries import evolve
from straystars.mocks.binaries.births import Births, draw_births, period_density
from straystars.mocks.binaries.evolve import evolve_births, stoppable
from straystars.mocks.binaries.heights import follow_runaways
from straystars.mocks.binaries.natal_kicks import NATAL_KICKS, draw_natal_kicks_kms, natal_kick_weights
from straystars.mocks.binaries.population import Population, is_be, with_errors
from straystars.mocks.binaries.spells import FATES, RUNAWAY

KPC_PER_AU = 4.8481e-9


def binaries(primary, secondary, period_days, kick_kms):
    columns = np.broadcast_arrays(
        *(np.atleast_1d(value).astype(float) for value in (primary, secondary, period_days, kick_kms))
    )
    number = np.arange(len(columns[0]))
    return Births(number, *columns, seed=number + 1, weight=np.ones(len(number)))


def test_weighted_births_are_kroupas_with_flat_mass_ratios():
    births = Births(*np.concatenate([draw_births(0, block) for block in range(30)], axis=1))
    assert births.weight.mean() == pytest.approx(1, abs=0.15)
    heavy = (8**-1.3 - 80**-1.3) / (1 - 80**-1.3)
    assert (births.weight * (births.primary_msun > 8)).mean() == pytest.approx(heavy, rel=0.06)
    assert np.mean(
        births.secondary_msun[births.primary_msun > 20] / births.primary_msun[births.primary_msun > 20]
    ) == pytest.approx(0.5, abs=0.02)
    assert births.secondary_msun.min() >= 0.1


def test_periods_peak_at_300_years_for_the_sun_and_at_days_for_o_stars():
    log_period = np.linspace(-1, 10, 111)
    sun, o_star = (period_density(log_period, np.full(111, mass)) for mass in (1.0, 30.0))
    assert np.trapezoid([sun, o_star], log_period) == pytest.approx(1, abs=0.01)
    assert log_period[[sun.argmax(), o_star.argmax()]] == pytest.approx([5.0, 0.4], abs=0.05)


@pytest.mark.parametrize("law", NATAL_KICKS)
def test_one_draw_of_kicks_serves_every_law(law):
    kicks = draw_natal_kicks_kms(100_000, np.random.default_rng(0))
    assert quad(NATAL_KICKS[law], 0, np.inf)[0] == pytest.approx(1)
    slow = np.mean(natal_kick_weights(kicks, law) * (kicks < 200))
    assert slow == pytest.approx(quad(NATAL_KICKS[law], 0, 200)[0], abs=0.005)


def test_hartman_kicks_a_fifth_below_100_kms():
    assert quad(NATAL_KICKS["hartman1997"], 0, 100)[0] == pytest.approx(0.208, abs=1e-3)


def test_mass_transfer_makes_a_be_star_and_a_large_kick_frees_it():
    spells, stopped = evolve_births(binaries(14, 10, [30, 30, 1e8], [10, 3000, 3000]), Binaries())
    be_fates = [set(spells["fate"][is_be(spells, 0.85) & (spells["binary"] == number)]) for number in range(3)]
    assert not stopped
    assert FATES.index("neutron_star") in be_fates[0]
    assert RUNAWAY in be_fates[1] - be_fates[0]
    assert not be_fates[2]
    assert not is_be(spells, None)[spells["binary"] == 2].any()
    assert set(spells["natal_kick_kms"][spells["fate"] == RUNAWAY]) == {3000}


def test_a_wide_pair_are_b_stars_for_their_main_sequence_lifetimes():
    spells, _ = evolve_births(binaries(9, 5, 1e8, 100), Binaries())
    assert Population.of(spells, "hobbs2005").where(np.isnan(spells["speed_kms"])).stars.sum() == pytest.approx(
        29.5 + 34, rel=0.06
    )
    assert spells["end_myr"].max() == pytest.approx(104, rel=0.02)  # Hurley+2000, for 5 Msun
    assert spells["subtype"][spells["start_myr"] == 0].tolist() == [1, 3]  # 23,800 and 17,200 K


def test_a_companion_leaves_at_about_its_orbital_speed_however_large_the_kick():
    spells, _ = evolve_births(binaries(14, 10, 4, [2e3, 1e4, 3e4]), Binaries())
    # Just before its supernova, COSMIC has this pair at 2.96 + 20.17 Msun and 0.464 au.
    orbital_kms = 2.96 * np.sqrt(G_KPC_KMS2_PER_MSUN / (23.13 * 0.464 * KPC_PER_AU))
    assert np.unique(spells["speed_kms"][spells["fate"] == RUNAWAY]) == pytest.approx([orbital_kms] * 3, rel=0.2)


@pytest.mark.parametrize("fault", ["hang", "crash"])
def test_a_binary_that_hangs_or_crashes_is_stopped_and_the_others_are_unchanged(monkeypatch, fault):
    import cosmic.evolve

    births, settings = binaries([14, 9, 5], 4, 30, 100), Binaries(stop_after_cpu_seconds=0.3)
    whole, _ = evolve_births(births, settings)
    usual = cosmic.evolve._evolve_single_system

    def faulty(binary, zpars=None):
        while binary["mass_1"] == 9:
            if fault == "crash":
                os.kill(os.getpid(), signal.SIGKILL)
        return usual(binary, zpars)

    monkeypatch.setattr(cosmic.evolve, "_evolve_single_system", faulty)
    spells, stopped = evolve.evolve_births(births, settings)
    assert stopped == [1]
    for name, values in spells.items():
        np.testing.assert_array_equal(values, whole[name][whole["binary"] != 1])


def test_an_error_in_the_child_is_raised_and_not_taken_for_a_hang():
    with pytest.raises(ZeroDivisionError):
        stoppable(lambda watch: 1 / 0, 1.0)


def test_selection_sets_each_cells_share_and_the_bootstrap_gives_the_binomial_error():
    rng, count = np.random.default_rng(0), 4000
    spells = {
        "binary": np.arange(count),
        "subtype": rng.choice([0, 9], count, p=[0.1, 0.9]),
        "luminosity_class": np.full(count, 2),
    }
    population, selection = Population(spells, np.ones(count)), np.zeros((10, 3))
    selection[[0, 9, 5], 2] = 0.6, 0.2, 0.2
    assert population.selected(selection).share(spells["subtype"] == 0) == pytest.approx(0.75)
    found = with_errors(lambda part: {"early": part.share(spells["subtype"] == 0)}, population)["early"]
    assert found["error"] == pytest.approx(np.sqrt(0.09 / count), rel=0.3)


def test_heights_agree_with_galpy():
    from galpy.orbit import Orbit
    from galpy.potential import MWPotential2014, vcirc

    from straystars.mocks.binaries.heights import DISC_SCALE_LENGTH_KPC, DISPERSIONS_KMS, disc_velocities_kms

    kicks, births = np.full(5, 60.0), np.linspace(-0.2, 0.2, 5)
    ours = follow_runaways(kicks, np.full(5, 20.0), births, np.random.default_rng(1))
    rng = np.random.default_rng(1)
    radius = rng.gamma(2, DISC_SCALE_LENGTH_KPC, 5)
    position = np.column_stack([-radius, 0 * radius, births])
    velocity = (
        disc_velocities_kms(position, 220 * vcirc(MWPotential2014, radius / 8), DISPERSIONS_KMS, kicks, rng) / 220
    )
    orbits = Orbit(np.column_stack([radius / 8, -velocity[:, 0], velocity[:, 1], births / 8, velocity[:, 2]]))
    end = 20 / 977.792 * 220 / 8
    orbits.integrate(np.linspace(0, end, 50), MWPotential2014, method="dop853_c", numcores=1)
    assert ours == pytest.approx(8 * orbits.z(end), abs=2e-3)
