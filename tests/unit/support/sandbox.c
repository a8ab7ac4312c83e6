#include "tests/unit/support/sandbox.h"

#include <ftw.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/support/unit.h"

int sandbox_setup(void **state)
{
	struct sandbox *sandbox = must_calloc(1, sizeof(*sandbox));

	*state = sandbox;
	umask(022);
	snprintf(sandbox->root, sizeof(sandbox->root), "/tmp/loopscope-unit-XXXXXX");
	if (!mkdtemp(sandbox->root) || chmod(sandbox->root, 0755))
		return -1;
	return mkdir(sandbox_path(sandbox, "tmp"), 0755);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	return remove(path);
}

int sandbox_teardown(void **state)
{
	struct sandbox *sandbox = *state;
	int result = nftw(sandbox->root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

	sandbox_kill(sandbox);
	process_free(sandbox->process);
	free(sandbox);
	return result;
}

const char *sandbox_path(struct sandbox *sandbox, const char *name)
{
	snprintf(sandbox->path, PATH_MAX, "%.63s/%s", sandbox->root, name);
	return sandbox->path;
}

void sandbox_write(struct sandbox *sandbox, const char *name, const char *mode, const char *text)
{
	FILE *file = fopen(sandbox_path(sandbox, name), mode);

	assert_non_null(file);
	fputs(text, file);
	assert_int_equal(fclose(file), 0);
}

void sandbox_start(struct sandbox *sandbox, void (*prepare)(struct sandbox *sandbox))
{
	struct diag d;
	int ready[2];
	char byte = 0;

	assert_int_equal(pipe(ready), 0);
	sandbox->child = fork();
	assert_true(sandbox->child >= 0);
	if (!sandbox->child) {
		if (prepare)
			prepare(sandbox);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (write(ready[1], &byte, 1) == 1)
			pause();
		_exit(1);
	}
	close(ready[1]);
	assert_int_equal(read(ready[0], &byte, 1), 1);
	close(ready[0]);
	assert_int_equal(process_open(sandbox->child, &sandbox->process, &d), 0);
}

static void confine(struct sandbox *sandbox)
{
	if (chroot(sandbox->root) || chdir("/") || setgroups(0, NULL) || setgid(SANDBOX_USER) ||
	    setuid(SANDBOX_USER))
		_exit(1);
}

void sandbox_start_confined(struct sandbox *sandbox)
{
	if (geteuid() != 0) {
		print_message("needs root, to give a process its own root directory and user\n");
		skip();
	}
	sandbox_start(sandbox, confine);
}

void sandbox_kill(struct sandbox *sandbox)
{
	if (sandbox->child <= 0)
		return;
	kill(sandbox->child, SIGKILL);
	waitpid(sandbox->child, NULL, 0);
	sandbox->child = 0;
}
