/*
 * For each episode of the leader, the follower's time is summed over a window after it, and over
 * one as long before it. The follower "rose" if the first sum is notable and far above the second.
 * The same is counted with the follower shifted in time, which keeps the rhythm and the bursts of
 * both sides and breaks only the link between them.
 *
 * The window opens at the episode's start, not its end: work that fell due during a pause runs
 * right after it, and would otherwise seem to follow from it.
 */
#include "userspace/analysis/resonance/resonance_trial.h"

#include <math.h>

#include "core/memory.h"

#define UNSHIFTED (TRIAL_SHIFT_CNT >> 1)
#define BIN_US ((double)SERIES_BIN_NS / NS_PER_US)
/* Keeps the sums of a ring within 31 bits. Only a cgroup, with its many CPUs, can exceed a bin. */
#define BIN_MAX_US (16 * BIN_US)

#define RISE_MIN_US 1000
#define RISE_FACTOR 2
#define SHEER_RISE_FACTOR 16
#define CASES_MIN 5

/* The chances of a false report that a run may take; see each use. */
#define CHANCE_MAX 0.01
#define DIRECTION_CHANCE_MAX 0.02
#define PHASE_CHANCE_MAX 0.03
/* For the best of all shifts, of which some hundred are independent. */
#define LOCK_CHANCE_MAX 1e-4

#define LIFT_MIN 1.5
#define EXCESS_MIN_US 2000.0 /* for each episode */
#define EXCESS_LARGE_US 20000.0 /* matters however rare the leader is */
#define EXCESS_SHARE_OF_TIME_MIN 0.005
#define EXCESS_SHARE_OF_FOLLOWER_MIN 0.25

#define SHEER_SHARE_MIN 0.75
/* Of the follower's excess: extra computing that is nothing, and enough to explain it. */
#define CALM_LOAD_SHARE 0.25
#define HIGH_LOAD_SHARE 0.5

/* As shares of the height of the unshifted peak above chance. */
#define PEAK_FOOT 0.4
#define ECHO_HEIGHT 0.7
/* Of the leader's mean gap: the nearest that a period's echo can lie. */
#define ECHO_GAP_SHARE_MIN 0.75
/* Gaps that differ by less than one part in this many are periodic. */
#define BEAT_TOLERANCE 20
/* A wider window is reported only if it holds this much more. */
#define WIDER_WINDOW_GAIN 1.25

static const uint64_t windows_ns[TRIAL_WINDOW_CNT] = { 10 * NS_PER_MS, 40 * NS_PER_MS,
						       120 * NS_PER_MS, 400 * NS_PER_MS };

struct amount {
	double observed_us, expected_us;
};

struct trial_window {
	/* Of all episodes. A fall is the mirror of a rise. */
	uint64_t seen_cnt, seen_rise_cnt, seen_fall_cnt;
	/* The rest leaves out those within an earlier one's window, which would count it twice. */
	uint64_t episode_cnt;
	uint64_t sheer_cnt, same_callback_cnt; /* of the rises */
	uint64_t onset_ns, delay_ns; /* sums over the rises: from the start, and from the end */
	struct amount follower, load;
	uint32_t rise_cnts[TRIAL_SHIFT_CNT];
};

struct trial {
	struct trial_window windows[TRIAL_WINDOW_CNT];
	/* Of the blocks with an episode, divided by their strides. */
	double watched_us, follower_us;
	uint64_t episode_cnt, beat_cnt;
	uint64_t last_start_ns, last_gap_ns; /* as if those blocks were all there is */
	uint64_t elapsed_ns;
};

void ring_fill(struct series_ring *ring, const struct binned_series *series, size_t bin_cnt)
{
	size_t bin = (bin_cnt - TRIAL_MARGIN_BIN_CNT % bin_cnt) % bin_cnt;
	uint32_t *sums = ring->sums_us;

	ring->series = series;
	ring->bin_cnt = bin_cnt;
	sums[0] = 0;
	for (size_t i = 0; i < bin_cnt + TRIAL_SHIFT_CNT; i++) {
		float us = series->bins ? series->bins[bin] * (1.0F / NS_PER_US) : 0;

		sums[i + 1] = sums[i] + (uint32_t)MIN(us, (float)BIN_MAX_US);
		bin = bin + 1 < bin_cnt ? bin + 1 : 0;
	}
	ring->total_us = sums[bin_cnt];
}

static uint32_t ring_sum_us(const struct series_ring *ring, size_t first, size_t cnt)
{
	const uint32_t *sums = ring->sums_us + TRIAL_MARGIN_BIN_CNT + first;

	return sums[cnt] - sums[0];
}

struct trial *trial_new(void)
{
	return must_calloc(1, sizeof(struct trial));
}

static bool is_rise(int32_t from_us, int32_t to_us)
{
	return (to_us >= RISE_MIN_US) & (to_us >= RISE_FACTOR * from_us);
}

/* The hot loop of a replay. It has no branch, so that the compiler vectorises it. */
static void count_rises(uint32_t *restrict rise_cnts, const uint32_t *restrict before,
			const uint32_t *restrict start, const uint32_t *restrict after)
{
	for (size_t shift = 0; shift < TRIAL_SHIFT_CNT; shift++)
		rise_cnts[shift] += is_rise((int32_t)(start[shift] - before[shift]),
					    (int32_t)(after[shift] - start[shift]));
}

/* Where the follower first reaches half of its height. */
static uint64_t find_onset_ns(const float *bins, size_t first, size_t cnt)
{
	float height = 0;

	for (size_t bin = first; bin < first + cnt; bin++)
		height = MAX(height, bins[bin]);
	while (bins[first] < height / 2)
		first++;
	return first * SERIES_BIN_NS;
}

static void add_amount(struct amount *amount, const struct series_ring *ring, size_t first,
		       size_t cnt)
{
	amount->observed_us += ring_sum_us(ring, first, cnt);
	amount->expected_us += (double)ring->total_us * (double)cnt / (double)ring->bin_cnt;
}

static void add_episode(struct trial_window *window, const struct trial_block *block,
			const struct episode *episode, size_t first, size_t cnt)
{
	const struct series_ring *follower = block->follower;
	const uint32_t *start = follower->sums_us + first;
	uint32_t rise_cnt = window->rise_cnts[UNSHIFTED];

	window->episode_cnt++;
	add_amount(&window->follower, follower, first, cnt);
	add_amount(&window->load, block->load, first, cnt);
	if (follower->total_us >= RISE_MIN_US)
		count_rises(window->rise_cnts, start - cnt, start, start + cnt);
	if (window->rise_cnts[UNSHIFTED] == rise_cnt)
		return;

	uint64_t onset_ns = find_onset_ns(follower->series->bins, first, cnt);

	window->sheer_cnt += ring_sum_us(follower, first - cnt, cnt) <=
			     ring_sum_us(follower, first, cnt) / SHEER_RISE_FACTOR;
	window->same_callback_cnt += (episode->in_same_callback & block->follower_bit) != 0;
	window->onset_ns += saturating_sub(onset_ns + SERIES_BIN_NS / 2, episode->start_ns);
	window->delay_ns += saturating_sub(onset_ns, episode->end_ns);
}

static void add_to_window(struct trial_window *window, uint64_t window_ns,
			  const struct trial_block *block)
{
	size_t free_from = 0;

	for (size_t i = 0; i < block->episode_cnt; i += block->stride) {
		const struct episode *episode = &block->episodes[i];
		size_t first = episode->start_ns / SERIES_BIN_NS;
		size_t cnt = (episode->end_ns + window_ns) / SERIES_BIN_NS + 1 - first;

		if (cnt > first || first + cnt > block->follower->bin_cnt)
			continue;

		int32_t earlier_us = (int32_t)ring_sum_us(block->follower, first - cnt, cnt);
		int32_t later_us = (int32_t)ring_sum_us(block->follower, first, cnt);

		window->seen_cnt++;
		window->seen_rise_cnt += is_rise(earlier_us, later_us);
		window->seen_fall_cnt += is_rise(later_us, earlier_us);
		if (first >= free_from) {
			add_episode(window, block, episode, first, cnt);
			free_from = first + cnt;
		}
	}
}

static void note_beat(struct trial *trial, uint64_t start_ns)
{
	uint64_t gap_ns = start_ns - trial->last_start_ns;

	trial->episode_cnt++;
	trial->beat_cnt += MAX(gap_ns, trial->last_gap_ns) - MIN(gap_ns, trial->last_gap_ns) <
			   gap_ns / BEAT_TOLERANCE;
	trial->last_start_ns = start_ns;
	trial->last_gap_ns = gap_ns;
}

void trial_add(struct trial *trial, const struct trial_block *block)
{
	size_t bin_cnt = block->follower->bin_cnt;

	for (size_t i = 0; i < TRIAL_WINDOW_CNT; i++)
		add_to_window(&trial->windows[i], windows_ns[i], block);
	for (size_t i = 0; i < block->episode_cnt; i++)
		note_beat(trial, trial->elapsed_ns + block->episodes[i].start_ns);
	trial->elapsed_ns += bin_cnt * SERIES_BIN_NS;
	trial->watched_us += (double)bin_cnt * BIN_US / (double)block->stride;
	trial->follower_us += block->follower->total_us / (double)block->stride;
}

bool trial_is_test(const struct trial *trial)
{
	return trial->windows[0].episode_cnt >= CASES_MIN &&
	       trial->follower_us >= CASES_MIN * EXCESS_MIN_US;
}

/* The chance of `hit_cnt` or more successes in `cnt` tries; a bound if their odds differ. */
static double binomial_tail(double hit_cnt, double cnt, double chance)
{
	if (hit_cnt <= cnt * chance)
		return 1;

	double term = exp(lgamma(cnt + 1) - lgamma(hit_cnt + 1) - lgamma(cnt - hit_cnt + 1) +
			  hit_cnt * log(chance) + (cnt - hit_cnt) * log1p(-chance));

	/* Each term is at most this share of the one before, so a geometric series bounds them. */
	return term / (1 - (cnt - hit_cnt) / (hit_cnt + 1) * chance / (1 - chance));
}

static double excess_us(const struct amount *amount)
{
	return amount->observed_us - amount->expected_us;
}

static double lift_of(const struct amount *amount)
{
	return amount->expected_us > 0 ? amount->observed_us / amount->expected_us : 0;
}

static double mean_rise_cnt(const struct trial_window *window)
{
	double sum = 0;

	for (size_t shift = 0; shift < TRIAL_SHIFT_CNT; shift++)
		sum += window->rise_cnts[shift];
	return sum / TRIAL_SHIFT_CNT;
}

/*
 * A handler that allocates and then writes has its writes follow a collection too, whenever there
 * is one. But then most of them come with none.
 */
static bool matters(const struct trial *trial, const struct trial_window *window)
{
	double total_us = excess_us(&window->follower);
	double each_us = total_us / (double)window->episode_cnt;

	return lift_of(&window->follower) >= LIFT_MIN && each_us >= EXCESS_MIN_US &&
	       (each_us >= EXCESS_LARGE_US ||
		total_us >= EXCESS_SHARE_OF_TIME_MIN * trial->watched_us) &&
	       total_us >= EXCESS_SHARE_OF_FOLLOWER_MIN * trial->follower_us;
}

/*
 * A burst of requests brings both sides at once: the follower then falls as often as it rises. So
 * it does where it sets off another collection, but then the first follows a quiet spell.
 */
static bool has_direction(const struct trial_window *window)
{
	double weight = (double)window->episode_cnt / (double)window->seen_cnt;
	double rise_cnt = weight * (double)window->seen_rise_cnt;
	double fall_cnt = weight * (double)window->seen_fall_cnt;

	return binomial_tail(rise_cnt, rise_cnt + fall_cnt, 0.5) <= DIRECTION_CHANCE_MAX ||
	       ((double)window->sheer_cnt >= SHEER_SHARE_MIN * (double)window->episode_cnt &&
		excess_us(&window->load) < CALM_LOAD_SHARE * excess_us(&window->follower));
}

/* The loop simply had more to do, and lost time in proportion. */
static bool is_explained_by_load(const struct trial_window *window)
{
	return excess_us(&window->load) >= HIGH_LOAD_SHARE * excess_us(&window->follower) &&
	       lift_of(&window->load) * LIFT_MIN >= lift_of(&window->follower);
}

/* The farthest shift, one way, at which a copy does nearly as well; 0 if there is none. */
static uint64_t echo_distance_ns(const struct trial_window *window, double chance_cnt, int step)
{
	double height = window->rise_cnts[UNSHIFTED] - chance_cnt;
	bool past_peak = false;
	int distance = 0;

	for (int shift = UNSHIFTED; shift >= 0 && shift < TRIAL_SHIFT_CNT; shift += step) {
		double above = window->rise_cnts[shift] - chance_cnt;

		past_peak |= above < PEAK_FOOT * height;
		if (past_peak && above >= ECHO_HEIGHT * height)
			distance = step * (shift - UNSHIFTED);
	}
	return (uint64_t)distance * SERIES_BIN_NS;
}

/* A period echoes both ways, or a whole gap away. A leader that comes in pairs does neither. */
static bool has_echo(const struct trial *trial, const struct trial_window *window,
		     double chance_cnt)
{
	uint64_t earlier_ns = echo_distance_ns(window, chance_cnt, -1);
	uint64_t later_ns = echo_distance_ns(window, chance_cnt, 1);
	double gap_ns = (double)trial->elapsed_ns / (double)trial->episode_cnt;

	return (earlier_ns && later_ns) ||
	       (double)MAX(earlier_ns, later_ns) >= ECHO_GAP_SHARE_MIN * gap_ns;
}

bool trial_is_locked(const struct trial *trial)
{
	for (size_t i = 0; i < TRIAL_WINDOW_CNT; i++) {
		const struct trial_window *window = &trial->windows[i];
		double cnt = (double)window->episode_cnt;
		uint32_t most = 0;

		for (size_t shift = 0; shift < TRIAL_SHIFT_CNT; shift++)
			most = MAX(most, window->rise_cnts[shift]);
		if (most &&
		    binomial_tail(most, cnt, mean_rise_cnt(window) / cnt) <= LOCK_CHANCE_MAX)
			return true;
	}
	return false;
}

/* A period too long for any of the shifts to reach its echo. */
static bool has_slow_beat(const struct trial *trial)
{
	return trial->beat_cnt * 2 >= trial->episode_cnt &&
	       trial->elapsed_ns / trial->episode_cnt > UNSHIFTED * SERIES_BIN_NS / 2;
}

/*
 * Two timers of one period keep their distance for ever, so all their cases are a single piece of
 * evidence. This is the chance that the follower's timer happened to start so soon after.
 */
static double chance_of_phase(const struct trial *trial, const struct trial_window *window)
{
	double covered = (double)window->onset_ns / NS_PER_US / trial->watched_us;

	return covered * MAX(trial->follower_us / window->follower.observed_us, 1);
}

/* Returns the p-value; over 1 if the window fails for any reason. */
static double judge_window(const struct trial *trial, const struct trial_window *window,
			   struct trial_family family)
{
	double cnt = (double)window->episode_cnt, chance_cnt = mean_rise_cnt(window);

	if (window->rise_cnts[UNSHIFTED] < CASES_MIN || !matters(trial, window) ||
	    !has_direction(window) || is_explained_by_load(window))
		return INFINITY;

	double chance = binomial_tail(window->rise_cnts[UNSHIFTED], cnt, chance_cnt / cnt) *
			(double)(family.test_cnt * TRIAL_WINDOW_CNT);

	if (chance > CHANCE_MAX)
		return INFINITY;
	/* What comes in one callback is not on two timers. */
	if ((!has_echo(trial, window, chance_cnt) && !has_slow_beat(trial)) ||
	    window->same_callback_cnt * 2 > window->rise_cnts[UNSHIFTED])
		return chance;

	double phase_chance = chance_of_phase(trial, window) * (double)MAX(family.locked_cnt, 1);

	return phase_chance > PHASE_CHANCE_MAX ? INFINITY : MAX(chance, phase_chance);
}

static void describe(const struct trial_window *window, struct resonance *out)
{
	double cnt = (double)window->episode_cnt;
	bool is_burst = leader_kinds[out->leader].burst_floor != 0;

	out->leader_cnt = window->episode_cnt;
	out->case_cnt = window->rise_cnts[UNSHIFTED];
	out->chance_case_cnt = mean_rise_cnt(window);
	out->delay_ns = (is_burst ? window->onset_ns : window->delay_ns) / out->case_cnt;
	out->observed_ns = (uint64_t)(window->follower.observed_us * NS_PER_US / cnt);
	out->expected_ns = (uint64_t)(window->follower.expected_us * NS_PER_US / cnt);
	out->lift = lift_of(&window->follower);
}

bool trial_judge(const struct trial *trial, struct trial_family family, struct resonance *out)
{
	double best_us = 0;

	for (size_t i = 0; i < TRIAL_WINDOW_CNT; i++) {
		const struct trial_window *window = &trial->windows[i];
		double p_value = judge_window(trial, window, family);

		if (p_value > 1 || excess_us(&window->follower) < WIDER_WINDOW_GAIN * best_us)
			continue;
		best_us = excess_us(&window->follower);
		describe(window, out);
		out->window_ns = windows_ns[i];
		out->p_value = p_value;
	}
	return best_us > 0;
}
