#include "userspace/cli/markdown_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "core/file.h"
#include "core/text.h"

const struct text_style markdown_style = { .markdown = true };

static int take_path(void *settings, int option, const char *value, struct diag *d)
{
	(void)option, (void)d;
	((struct output_file *)settings)->path = value;
	return 0;
}

const struct option_group markdown_option = {
	(const struct option[]){ { "markdown", required_argument, NULL, OPTION_LONG_ONLY }, { 0 } },
	"      --markdown FILE     also write it for a ticket or a pull request;\n"
	"                          with -, print that in place of the text\n",
	take_path,
};

bool markdown_is_on_stdout(const struct output_file *file)
{
	return text_equals(file->path, "-");
}

int markdown_open(struct output_file *file, bool json, struct diag *d)
{
	if (!markdown_is_on_stdout(file))
		return file->path ? output_file_open(file, "markdown", d) : 0;
	if (json)
		return diag_fail(d, -EINVAL,
				 "--json and --markdown - would both go to standard output; give "
				 "--markdown a file");

	int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);

	file->stream = fd < 0 ? NULL : fdopen(fd, "w");
	if (file->stream)
		return 0;

	int err = errno;

	file_close(fd);
	return diag_fail(d, -err, "--markdown cannot write to standard output: %s; give it a file",
			 strerror(err));
}

int markdown_open_beside(struct output_file *file, const struct output_file *page, bool json,
			 struct diag *d)
{
	int err = markdown_open(file, json, d);

	if (!err && output_file_same(file, page))
		return diag_fail(d, -EINVAL,
				 "--html and --markdown both name '%.200s'; give each its own file",
				 file->path);
	return err;
}

int markdown_finish(struct output_file *file, struct diag *d)
{
	int err = output_file_finish(file, d);

	/* A reader such as head has all that it wanted. */
	if (markdown_is_on_stdout(file))
		return err == -EPIPE ? 0 : err;
	if (!err)
		output_file_announce(file, "");
	return err;
}
