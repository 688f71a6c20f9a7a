// The mixture as Boubert & Evans 2018 write it (their equations 5 to 10), with the Jacobian's factor d^2 restored.
// Each star has a distance, three true velocities, two speeds and a direction: 632 x 8 + 11 = 5067 free parameters.
// It is vectorised and non-centred, and shares no algebra with the product's model.
functions {
  vector peak(vector radial, vector azimuthal, vector vertical, vector dispersion) {
    return exp(-0.5 * (square(radial / dispersion[1]) + square(azimuthal / dispersion[2])
                       + square(vertical / dispersion[3])));
  }
}
data {
  int N;
  array[3] vector[N] outward, east, north;  // Galactic x, y, z of each unit vector
  vector[N] parallax, parallax_error, pmra, pmra_error, pmdec, pmdec_error, radial_velocity, radial_velocity_error;
  real kick_mu, kick_sigma;
  vector[5] solar_mean, solar_error;
}
parameters {
  simplex[3] fraction;  // disc, outlier, runaway
  vector<lower=0>[3] dispersion;
  real<lower=0> length;
  vector<offset=solar_mean, multiplier=solar_error>[5] solar;
  vector<lower=0>[N] d;
  vector[N] pmra_score, pmdec_score, velocity_score;
  vector<lower=0>[N] runaway_speed, outlier_speed;
  vector[N] kick_r, kick_phi, kick_z;  // normalised below, which is what Stan's unit_vector does
}
model {
  dispersion ~ normal(10, 10);
  length ~ normal(0.5, 0.5);
  solar ~ normal(solar_mean, solar_error);
  d ~ gamma(3, 1 / length);
  pmra_score ~ std_normal();
  pmdec_score ~ std_normal();
  velocity_score ~ std_normal();
  runaway_speed ~ lognormal(kick_mu, kick_sigma);
  outlier_speed ~ normal(0, 500);
  kick_r ~ std_normal();
  kick_phi ~ std_normal();
  kick_z ~ std_normal();
  parallax ~ normal(inv(d), parallax_error);

  vector[N] v_east = 4.74047 * d .* (pmra + pmra_error .* pmra_score);
  vector[N] v_north = 4.74047 * d .* (pmdec + pmdec_error .* pmdec_score);
  vector[N] v_out = radial_velocity + radial_velocity_error .* velocity_score;
  vector[N] v_x = v_out .* outward[1] + v_east .* east[1] + v_north .* north[1] + solar[3];
  vector[N] v_y = v_out .* outward[2] + v_east .* east[2] + v_north .* north[2] + (solar[4] + solar[1]);
  vector[N] v_z = v_out .* outward[3] + v_east .* east[3] + v_north .* north[3] + solar[5];
  vector[N] x = d .* outward[1] - solar[2];
  vector[N] y = d .* outward[2];
  vector[N] radius = sqrt(square(x) + square(y));
  vector[N] v_r = (v_x .* x + v_y .* y) ./ radius;
  vector[N] v_phi = (v_x .* y - v_y .* x) ./ radius - solar[1];

  vector[N] norm = sqrt(square(kick_r) + square(kick_phi) + square(kick_z));
  vector[N] run = runaway_speed ./ norm;
  vector[N] out = outlier_speed ./ norm;
  vector[N] as_disc = peak(v_r, v_phi, v_z, dispersion);
  vector[N] as_outlier = peak(v_r - out .* kick_r, v_phi - out .* kick_phi, v_z - out .* kick_z, dispersion);
  vector[N] as_runaway = peak(v_r - run .* kick_r, v_phi - run .* kick_phi, v_z - run .* kick_z, dispersion);
  target += sum(log(fraction[1] * as_disc + fraction[2] * as_outlier + fraction[3] * as_runaway))
            - N * sum(log(dispersion)) + 2 * sum(log(d));
}
