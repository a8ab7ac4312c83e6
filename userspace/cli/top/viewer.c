#include "userspace/cli/top/viewer.h"

#include <curses.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "core/file.h"
#include "userspace/cli/console.h"
#include "userspace/cli/top/view.h"
#include "userspace/server/monitor.h"

#define END_PATIENCE_S 1
/* No signal tells a running job that it has been brought to the foreground. */
#define BACKGROUND_LOOK_MS 200

struct viewer {
	struct terminal_guard *guard;
	bool colour;
	int signal_fd, wake_fd;
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t lock; /* of the overview */
	const struct overview *overview;
	atomic_bool must_end, has_ended;
	struct top_view view;
};

struct viewer *viewer_new(void)
{
	struct terminal_guard *guard = terminal_guard_start();
	sigset_t signals;

	if (!guard)
		return NULL;
	display_prepare();
	sigemptyset(&signals);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	sigaddset(&signals, SIGWINCH);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return must_new(struct viewer, .guard = guard, .colour = style_for(stdout).colour,
			.signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
			.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
			.lock = PTHREAD_MUTEX_INITIALIZER);
}

/* Returns when the job goes on. */
static void suspend(struct viewer *viewer)
{
	sigset_t stop;

	display_leave(viewer->guard);
	sigemptyset(&stop);
	sigaddset(&stop, SIGTSTP);

	sighandler_t handler = signal(SIGTSTP, SIG_DFL);

	raise(SIGTSTP);
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	signal(SIGTSTP, handler);
}

static void take_signals(struct viewer *viewer)
{
	struct signalfd_siginfo received;

	while (read(viewer->signal_fd, &received, sizeof(received)) == sizeof(received)) {
		if (received.ssi_signo == SIGTSTP)
			suspend(viewer);
		/* After a SIGSTOP, the shell has had the terminal: start afresh. */
		else if (received.ssi_signo == SIGCONT)
			display_leave(viewer->guard);
	}
}

static bool is_in_foreground(void)
{
	pid_t group = tcgetpgrp(STDIN_FILENO);

	return group < 0 || group == getpgrp();
}

static void draw(struct viewer *viewer)
{
	struct display_size size = display_begin();
	struct text_style style = { .colour = viewer->colour, .width = (unsigned int)size.width };

	pthread_mutex_lock(&viewer->lock);
	top_view_compose(&viewer->view, viewer->overview, &style);
	pthread_mutex_unlock(&viewer->lock);
	top_view_draw(&viewer->view, size);
	display_end();
}

/* Returns whether to go on. */
static bool draw_and_wait(struct viewer *viewer)
{
	bool is_shown = is_in_foreground();
	struct pollfd inputs[] = { { STDIN_FILENO, is_shown ? POLLIN : 0, 0 },
				   { viewer->signal_fd, POLLIN, 0 },
				   { viewer->wake_fd, POLLIN, 0 } };
	eventfd_t cnt;

	if (is_shown && !display_enter(viewer->guard))
		return false;
	if (is_shown)
		draw(viewer);
	poll(inputs, ARRAY_SIZE(inputs), is_shown ? -1 : BACKGROUND_LOOK_MS);
	if (inputs[0].revents & ~POLLIN)
		return false;
	eventfd_read(viewer->wake_fd, &cnt);
	for (int key; inputs[0].revents && (key = getch()) != ERR;)
		if (!top_view_take_key(&viewer->view, key))
			return false;
	take_signals(viewer);
	return true;
}

static void *serve_terminal(void *context)
{
	struct viewer *viewer = context;

	while (!viewer->must_end && draw_and_wait(viewer))
		;
	viewer->has_ended = true;
	display_leave(viewer->guard);
	return NULL;
}

int viewer_start(struct viewer *viewer, const struct overview *overview, struct diag *d)
{
	viewer->overview = overview;

	/* With SIGTTOU blocked too, a use of the terminal never stops the capture. */
	int err = viewer->signal_fd < 0 || viewer->wake_fd < 0
			  ? -EMFILE
			  : start_thread_without_signals(&viewer->thread, serve_terminal, viewer);

	viewer->has_thread = !err;
	if (err)
		return diag_fail(d, err, "cannot start the screen: %s; use --once", strerror(-err));
	return 0;
}

void viewer_begin_change(struct viewer *viewer)
{
	pthread_mutex_lock(&viewer->lock);
}

void viewer_end_change(struct viewer *viewer)
{
	pthread_mutex_unlock(&viewer->lock);
	eventfd_write(viewer->wake_fd, 1);
}

bool viewer_has_ended(const struct viewer *viewer)
{
	return viewer->has_ended;
}

void viewer_ask_to_end(struct viewer *viewer)
{
	viewer->must_end = true;
	eventfd_write(viewer->wake_fd, 1);
}

bool viewer_finish(struct viewer *viewer)
{
	struct timespec deadline;

	viewer_ask_to_end(viewer);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += END_PATIENCE_S;

	bool is_stuck = viewer->has_thread && pthread_timedjoin_np(viewer->thread, NULL, &deadline);

	terminal_guard_stop(viewer->guard);
	if (is_stuck)
		return false;
	terminal_guard_free(viewer->guard);
	top_view_release(&viewer->view);
	file_close(viewer->signal_fd);
	file_close(viewer->wake_fd);
	free(viewer);
	return true;
}
