#include "userspace/capture/stacks/job_reader.h"

#include <pthread.h>

#include "core/clock.h"
#include "core/fingerprint.h"
#include "core/text.h"
#include "symbols/v8/jobs/guard.h"

/* A drain may come seconds late, while it names the first frames of a large bundle. */
#define ANSWER_CNT 512
/* A read takes a microsecond or two. Most go to the first search, which fills the caches. */
#define WORK_READ_CNT 6000
#define STARTER_READ_CNT 2500
/* A search for the starter that finds nothing is the longest kind, and likely to be repeated. */
#define STARTER_PAUSE_NS (12 * NS_PER_MS)
#define PAUSE_MAX_NS (128 * NS_PER_MS)
/* In a storm of stalls: how long an empty answer also serves callbacks with the same closures. */
#define EMPTY_REUSE_NS (500 * NS_PER_MS)
#define RETRY_MAX 32
#define NESTED_ANSWERS_MAX 16

struct job_reader {
	const struct v8_layout *layout;
	const struct process *process;
	struct capture_subject subject;
	pthread_mutex_t lock; /* guards the rest */
	struct v8_values *values; /* made at the first search, as are the next and the answers */
	struct v8_object_memo *memo;
	struct v8_script_owners owners;
	uint64_t starter_paused_until_ns;
	struct search_plan plan;
	uint64_t pause_ns; /* it doubles while searches tell nothing new */
	uint64_t empty_closures, empty_ns; /* of the latest search; 0 if that found something */
	uint64_t retried_id;
	unsigned int retry_cnt;
	struct job_answer draft;
	struct job_answer *answers; /* a ring */
	size_t answer_cnt;
};

struct job_reader *job_reader_new(const struct v8_layout *layout, const struct process *process,
				  const struct capture_subject *subject)
{
	struct job_reader *reader = must_calloc(1, sizeof(*reader));

	reader->layout = layout;
	reader->process = process;
	reader->subject = *subject;
	pthread_mutex_init(&reader->lock, NULL);
	return reader;
}

void job_reader_free(struct job_reader *reader)
{
	if (!reader)
		return;
	free(reader->answers);
	free(reader->memo);
	v8_values_free(reader->values);
	pthread_mutex_destroy(&reader->lock);
	free(reader);
}

static void search_job(void *context, const struct v8_job *job)
{
	struct job_reader *reader = context;
	struct job_answer *draft = &reader->draft;

	*draft = (struct job_answer){ .stamp = draft->stamp };
	memset(reader->memo->tagged, 0, sizeof(reader->memo->tagged));
	v8_values_allow(reader->values, WORK_READ_CNT);
	v8_work_find(reader->values, job, &draft->work);
	if (draft->stamp.time_ns < reader->starter_paused_until_ns)
		return;
	v8_values_allow(reader->values, STARTER_READ_CNT);
	if (v8_starter_find(reader->values, &reader->owners, job, &draft->starter) &&
	    !draft->starter.caller_cnt && !job->has_moved_on)
		reader->starter_paused_until_ns = draft->stamp.time_ns + STARTER_PAUSE_NS;
}

static bool has_work(const struct job_answer *answer)
{
	return !answer->work.is_unsure;
}

static bool found_nothing(const struct job_answer *answer)
{
	const struct v8_work *work = &answer->work;

	return has_work(answer) && !work->is_shared && !work->method[0] && !work->unit &&
	       !answer->starter.caller_cnt;
}

static bool is_same_work(const struct v8_work *a, const struct v8_work *b)
{
	return a->is_unsure == b->is_unsure && a->socket_fd == b->socket_fd &&
	       text_equals(a->path, b->path) && text_equals(a->route, b->route) &&
	       text_equals(a->unit_name, b->unit_name) && text_equals(a->unit_field, b->unit_field);
}

/* NULL unless the latest answer is for this job. */
static const struct job_answer *latest_of(const struct job_reader *reader, struct job_stamp stamp)
{
	const struct job_answer *latest =
		reader->answer_cnt ? &reader->answers[(reader->answer_cnt - 1) % ANSWER_CNT] : NULL;

	return latest && stamp.id && latest->stamp.id == stamp.id ? latest : NULL;
}

/* Code that collects every millisecond spoils most searches, so it takes many to get one answer. */
static void plan_retry(struct job_reader *reader, struct job_stamp stamp)
{
	reader->retry_cnt = reader->retried_id == stamp.id ? reader->retry_cnt + 1 : 1;
	reader->retried_id = stamp.id;
	reader->plan = (struct search_plan){
		.job_id = reader->retry_cnt <= RETRY_MAX && !latest_of(reader, stamp) ? stamp.id : 0
	};
}

static void keep_answer(struct job_reader *reader, const struct job_answer *answer)
{
	const struct job_answer *latest = latest_of(reader, answer->stamp);
	bool is_repeated = latest && has_work(answer) && is_same_work(&latest->work, &answer->work);
	/* In a loop whose jobs have no request, even a new job is searched only once. */
	bool stays_empty = reader->answer_cnt && found_nothing(answer) &&
			   found_nothing(&reader->answers[(reader->answer_cnt - 1) % ANSWER_CNT]);

	reader->pause_ns = is_repeated || stays_empty ? MIN(2 * reader->pause_ns, PAUSE_MAX_NS)
						      : JOB_SEARCH_GAP_MIN_NS;
	reader->plan =
		(struct search_plan){ answer->stamp.id, answer->stamp.time_ns + reader->pause_ns };
	reader->answers[reader->answer_cnt++ % ANSWER_CNT] = *answer;
}

/* 0 for a microtask, whose request lies with those who await it. */
static uint64_t closures_of(const struct job_copy *job)
{
	uint64_t hash = 0;

	if (!job->token.callback || job->frame_cnt > JOB_FRAME_MAX)
		return 0;
	for (size_t i = 0; i < job->frame_cnt; i++)
		hash = fingerprint_word(hash, job->frames[i].function);
	return hash;
}

static bool search_locked(struct job_reader *reader, const struct job_copy *job)
{
	const struct job_answer *latest = latest_of(reader, job->stamp);
	uint64_t closures = closures_of(job);

	/* A sleep comes whatever the plan says: it may be long, and it has no second sample. */
	if (latest && found_nothing(latest) && !job_search_is_due(&reader->plan, job->stamp, 0))
		return true;
	if (closures && closures == reader->empty_closures &&
	    job->stamp.time_ns < reader->empty_ns + EMPTY_REUSE_NS &&
	    reader->pause_ns == PAUSE_MAX_NS) {
		keep_answer(reader, &(struct job_answer){ .stamp = job->stamp });
		return true;
	}
	if (!reader->values) {
		reader->values =
			v8_values_new(reader->layout, reader->process, &reader->subject.v8);
		reader->answers = must_calloc(ANSWER_CNT, sizeof(*reader->answers));
		reader->memo = must_calloc(1, sizeof(*reader->memo));
		v8_values_memory(reader->values)->memo = reader->memo;
	}
	reader->draft.stamp = job->stamp;
	if (!v8_job_search(
		    &(struct v8_job_search){ reader->values, &reader->subject, search_job, reader },
		    job)) {
		memset(&reader->owners, 0, sizeof(reader->owners));
		plan_retry(reader, job->stamp);
		return false;
	}
	reader->empty_closures = found_nothing(&reader->draft) ? closures : 0;
	reader->empty_ns = job->stamp.time_ns;
	keep_answer(reader, &reader->draft);
	return true;
}

bool job_reader_search(struct job_reader *reader, const struct job_copy *job)
{
	if (!reader || !job->stamp.time_ns)
		return false;
	pthread_mutex_lock(&reader->lock);

	bool is_answered = search_locked(reader, job);

	pthread_mutex_unlock(&reader->lock);
	return is_answered;
}

struct search_plan job_reader_plan(struct job_reader *reader)
{
	if (!reader)
		return (struct search_plan){ 0 };
	pthread_mutex_lock(&reader->lock);

	struct search_plan plan = reader->plan;

	pthread_mutex_unlock(&reader->lock);
	return plan;
}

/* Not every search looks for it, nor has every frame of a job a way to it. */
static bool has_starter(const struct job_answer *answer)
{
	return answer->starter.caller_cnt;
}

/* NULL if no such answer is of that job. */
static const struct job_answer *nearest(const struct job_reader *reader, struct job_stamp stamp,
					bool (*fits)(const struct job_answer *))
{
	const struct job_answer *best = NULL;
	uint64_t best_ns = UINT64_MAX;
	size_t passed_cnt = 0;

	for (size_t back = 1; back <= MIN(reader->answer_cnt, ANSWER_CNT); back++) {
		const struct job_answer *answer =
			&reader->answers[(reader->answer_cnt - back) % ANSWER_CNT];
		uint64_t apart_ns = MAX(answer->stamp.time_ns, stamp.time_ns) -
				    MIN(answer->stamp.time_ns, stamp.time_ns);

		/* Before that many answers for other jobs, this one had hardly begun. */
		if (answer->stamp.time_ns < stamp.time_ns && answer->stamp.id != stamp.id &&
		    ++passed_cnt > NESTED_ANSWERS_MAX)
			break;
		if (answer->stamp.id == stamp.id && (stamp.id || !apart_ns) && apart_ns < best_ns &&
		    fits(answer)) {
			best = answer;
			best_ns = apart_ns;
		}
	}
	return best;
}

bool job_reader_answer(struct job_reader *reader, struct job_stamp stamp, struct job_answer *out)
{
	if (!reader || !stamp.time_ns)
		return false;
	pthread_mutex_lock(&reader->lock);

	const struct job_answer *with_work = nearest(reader, stamp, has_work);
	const struct job_answer *with_starter = nearest(reader, stamp, has_starter);

	out->work = with_work ? with_work->work : (struct v8_work){ .is_unsure = true };
	out->starter = with_starter ? with_starter->starter : (struct v8_starter){ 0 };
	pthread_mutex_unlock(&reader->lock);
	return with_work || with_starter;
}
