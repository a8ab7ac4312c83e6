'use strict';

const NORMAL_975 = 1.959964;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

function median(values) {
  const sorted = [...values].sort((a, b) => a - b);
  return mean(sorted.slice((sorted.length - 1) >> 1, (sorted.length >> 1) + 1));
}

/** Without the lowest and the highest fifth. */
function trimmedMean(values) {
  const cut = Math.floor(values.length / 5);
  return mean([...values].sort((a, b) => a - b).slice(cut, values.length - cut));
}

/** Student's t at 97.5%, by the Cornish-Fisher series: within 1% from three degrees of freedom. */
function student975(freedom) {
  const z = NORMAL_975;
  const terms = [
    z,
    (z ** 3 + z) / 4,
    (5 * z ** 5 + 16 * z ** 3 + 3 * z) / 96,
    (3 * z ** 7 + 19 * z ** 5 + 17 * z ** 3 - 15 * z) / 384,
  ];
  return terms.reduce((sum, term, order) => sum + term / freedom ** order, 0);
}

/** The geometric mean of independent ratios, with its 95% confidence interval. */
function meanRatio(ratios) {
  const logs = ratios.map(Math.log);
  const centre = mean(logs);
  const freedom = logs.length - 1;
  const standardError = Math.sqrt(mean(logs.map((log) => (log - centre) ** 2)) / freedom);
  const margin = student975(freedom) * standardError;
  return { value: Math.exp(centre), low: Math.exp(centre - margin), high: Math.exp(centre + margin) };
}

const percent = (share, digits = 1) => (share * 100).toFixed(digits).replace(/^-(?=[0.]*$)/, '');

/** With a second decimal where the interval is narrow enough to bear it. */
function interval(value, low, high) {
  const [shown, from, to] = [value, low, high].map((share) => percent(share, high - low < 0.01 ? 2 : 1));
  return `${shown}% (${from} to ${to})`;
}

const asLoss = ({ value, low, high }) => interval(1 - value, 1 - high, 1 - low);
const asGain = ({ value, low, high }) => interval(value - 1, low - 1, high - 1);

module.exports = { asGain, asLoss, mean, meanRatio, median, percent, trimmedMean };
