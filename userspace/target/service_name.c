#include "userspace/target/service_name.h"

#include <cjson/cJSON.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "core/file.h"
#include "core/process_files.h"
#include "core/text.h"
#include "userspace/target/inspector_flags.h"
#include "userspace/target/node_process.h"

#define MANIFEST_MAX_SZ (256 * KIB)
#define COMMAND_LINE_MAX_SZ (256 * KIB)
#define LEVELS_MAX 12

/* As the process sees it, with no final slash. */
static bool read_working_directory(const struct process *process, char out[PATH_MAX])
{
	char root[PATH_MAX] = "", ours[PATH_MAX] = "";

	if (readlinkat(process_proc_fd(process), "root", root, sizeof(root) - 1) < 0 ||
	    readlinkat(process_proc_fd(process), "cwd", ours, sizeof(ours) - 1) < 0 ||
	    !text_starts_with(ours, root))
		return false;

	const char *inside = text_equals(root, "/") ? ours : ours + strlen(root);

	snprintf(out, PATH_MAX, "%s", text_equals(inside, "/") ? "" : inside);
	return true;
}

static bool is_file(const struct process *process, const char *path, const char *ending)
{
	char *whole = must_format("%s%s", path, ending);
	int fd = process_open_file(process, whole);

	file_close(fd);
	free(whole);
	return fd >= 0;
}

/* A word that names no file may be a flag's value, and so a secret. The caller frees the path. */
static char *find_script(const struct process *process, const char *directory)
{
	size_t sz = 0;
	char *line = file_read_at(process_proc_fd(process), "cmdline", COMMAND_LINE_MAX_SZ, &sz);
	const char *word = node_script_argument(line, sz);
	char *path = NULL;

	if (word && *word)
		path = *word == '/' ? must_strdup(word) : must_format("%s/%s", directory, word);
	free(line);
	if (path && (is_file(process, path, "") || is_file(process, path, ".js") ||
		     is_file(process, path, "/package.json")))
		return path;
	free(path);
	return NULL;
}

static bool read_package_name(const struct process *process, const char *directory,
			      char out[SERVICE_NAME_SZ])
{
	char *path = must_format("%s/package.json", directory);
	int fd = process_open_file(process, path);
	char *text = fd < 0 ? NULL : file_read(fd, MANIFEST_MAX_SZ, NULL);
	cJSON *manifest = cJSON_Parse(text);
	const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(manifest, "name"));
	bool found = name && *name;

	if (found)
		text_copy_valid(out, SERVICE_NAME_SZ, name);
	cJSON_Delete(manifest);
	free(text);
	file_close(fd);
	free(path);
	return found;
}

/* A script in node_modules, such as `next`, serves the project that installed it. */
static bool find_package_name(const struct process *process, const char *start,
			      char out[SERVICE_NAME_SZ])
{
	char *path = must_strdup(start), *end = strstr(path, "/node_modules/");
	bool found = false;

	if (!end)
		end = path + strlen(path);
	for (int level = 0; end && !found && level < LEVELS_MAX; level++) {
		*end = '\0';
		found = read_package_name(process, path, out);
		/* Cutting ".." off would lead down again, where the script is not. */
		end = text_equals(text_basename(path), "..") ? NULL : strrchr(path, '/');
	}
	free(path);
	return found;
}

void service_name_find(const struct process *process, char out[SERVICE_NAME_SZ])
{
	char directory[PATH_MAX] = "", program[NODE_TITLE_SZ];
	bool has_directory = read_working_directory(process, directory);
	char *script = find_script(process, directory);

	if (!((script || has_directory) &&
	      find_package_name(process, script ? script : directory, out))) {
		process_title(process, program);
		program[strcspn(program, " ")] = '\0';
		text_copy_valid(out, SERVICE_NAME_SZ, text_basename(script ? script : program));
	}
	free(script);
}
