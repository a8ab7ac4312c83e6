/*
 * Work that has nothing to do with the target: `bystander syscalls|ping-pong MILLISECONDS`.
 * Prints its speed by the median of short batches, which a stolen moment does not move. That of the
 * ping-pong is against the same calls without a context switch, which cancels the host's swings.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BATCH_ROUNDS 200
#define BATCHES_MAX 100000

static int there[2], back[2], own[2];

static double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void call(void)
{
	syscall(SYS_getppid);
}

static void exchange(void)
{
	char ball = 0;

	if (write(there[1], &ball, 1) != 1 || read(back[0], &ball, 1) != 1)
		exit(EXIT_FAILURE);
}

static void exchange_alone(void)
{
	char ball = 0;

	if (write(own[1], &ball, 1) != 1 || read(own[0], &ball, 1) != 1)
		exit(EXIT_FAILURE);
}

static double time_batch(void (*round)(void))
{
	double start_s = now_s();

	for (int i = 0; i < BATCH_ROUNDS; i++)
		round();
	return now_s() - start_s;
}

static void start_partner(void)
{
	char ball;

	if (pipe(there) || pipe(back) || pipe(own))
		exit(EXIT_FAILURE);
	if (fork())
		return;
	close(there[1]);
	while (read(there[0], &ball, 1) == 1 && write(back[1], &ball, 1) == 1)
		;
	_exit(EXIT_SUCCESS);
}

static int compare_speeds(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
	static double speeds[BATCHES_MAX];
	size_t cnt = 0;

	if (argc != 3)
		return EXIT_FAILURE;

	void (*round)(void) = strcmp(argv[1], "ping-pong") == 0 ? exchange : call;

	if (round == exchange)
		start_partner();

	double end_s = now_s() + strtod(argv[2], NULL) / 1000;

	do
		speeds[cnt++] =
			(round == exchange ? time_batch(exchange_alone) : 1) / time_batch(round);
	while (cnt < BATCHES_MAX && now_s() < end_s);
	qsort(speeds, cnt, sizeof(*speeds), compare_speeds);
	printf("%f\n", speeds[cnt / 2]);
	return EXIT_SUCCESS;
}
