#include "userspace/target/service_name.h"

#include <cjson/cJSON.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "core/file.h"
#include "core/mask/mask.h"
#include "core/process/files.h"
#include "core/text.h"
#include "userspace/target/inspector_flags.h"
#include "userspace/target/node_process.h"

#define MANIFEST_MAX_SZ (256 * KIB)
#define STRINGS_MAX_SZ (256 * KIB)
#define LEVELS_MAX 12
#define PATH_FOLDERS_MAX 32
#define SHOWN_PATH_MAX_SZ 48

/* Where a link in /proc leads, as the process sees it, with no final slash. */
static bool read_link(const struct process *process, const char *link, char out[PATH_MAX])
{
	char root[PATH_MAX] = "", ours[PATH_MAX] = "";

	if (readlinkat(process_proc_fd(process), "root", root, sizeof(root) - 1) < 0 ||
	    readlinkat(process_proc_fd(process), link, ours, sizeof(ours) - 1) < 0 ||
	    !text_starts_with(ours, root))
		return false;

	const char *inside = text_equals(root, "/") ? ours : ours + strlen(root);

	snprintf(out, PATH_MAX, "%s", text_equals(inside, "/") ? "" : inside);
	return true;
}

/* A command such as /usr/bin/npm is a link into its package. */
static bool resolve(const struct process *process, const char *path, char out[PATH_MAX])
{
	int fd = process_open_file(process, path);
	char *link = must_format("/proc/self/fd/%d", fd);
	bool found = fd >= 0 && read_link(process, link, out);

	free(link);
	file_close(fd);
	return found;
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
	char *line = file_read_at(process_proc_fd(process), "cmdline", STRINGS_MAX_SZ, &sz);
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

static bool find_nearest_name(const struct process *process, const char *start,
			      char out[SERVICE_NAME_SZ])
{
	char *path = must_strdup(start), *end = path + strlen(path);
	bool found = false;

	for (int level = 0; end && !found && level < LEVELS_MAX; level++) {
		*end = '\0';
		found = read_package_name(process, path, out);
		/* Cutting ".." off would lead down again, where the script is not. */
		end = text_equals(text_basename(path), "..") ? NULL : strrchr(path, '/');
	}
	free(path);
	return found;
}

/* A script in node_modules, such as `next`, serves the project that installed it, if one did. */
static bool find_project_name(const struct process *process, const char *path,
			      char out[SERVICE_NAME_SZ])
{
	const char *modules = strstr(path, "/node_modules/");

	if (!modules)
		return false;

	char *project = must_format("%.*s", (int)(modules - path), path);
	bool found = read_package_name(process, project, out);

	free(project);
	return found;
}

static bool find_package_name(const struct process *process, const char *path,
			      char out[SERVICE_NAME_SZ])
{
	char real[PATH_MAX];

	return find_project_name(process, path, out) ||
	       find_nearest_name(process, resolve(process, path, real) ? real : path, out);
}

/*
 * A title such as "npm start" has replaced the script's path. It is believed if the process's PATH
 * has such a command, from a package of that very name.
 */
static bool find_titled_tool(const struct process *process, const char *word,
			     char out[SERVICE_NAME_SZ])
{
	size_t sz = 0, tried_cnt = 0;
	char *environment = file_read_at(process_proc_fd(process), "environ", STRINGS_MAX_SZ, &sz);
	char *command = must_strdup(word), *folders = NULL;
	bool found = false;

	for (char *letter = command; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	for (size_t at = 0; environment && at < sz && !folders; at += strlen(environment + at) + 1)
		if (text_starts_with(environment + at, "PATH="))
			folders = environment + at + strlen("PATH=");
	while (folders && !found && tried_cnt++ < PATH_FOLDERS_MAX) {
		char *path = must_format("%s/%s", strsep(&folders, ":"), command);

		found = is_file(process, path, "") && find_package_name(process, path, out) &&
			text_equals(out, command);
		free(path);
	}
	free(command);
	free(environment);
	return found;
}

void service_name_find(const struct process *process, char out[SERVICE_NAME_SZ])
{
	char directory[PATH_MAX] = "", title[NODE_TITLE_SZ];
	bool has_directory = read_link(process, "cwd", directory);
	char *script = find_script(process, directory);

	process_title(process, title);
	title[strcspn(title, " ")] = '\0';

	const char *program = text_basename(title);
	bool found = script ? find_package_name(process, script, out)
			    : (!text_equals(program, "node") &&
			       find_titled_tool(process, program, out)) ||
				      (has_directory && find_package_name(process, directory, out));

	if (!found)
		mask_copy(MASK_NAME, out, SERVICE_NAME_SZ,
			  script ? text_basename(script) : program);
	free(script);
}

void command_name_find(const struct process *process, char out[SERVICE_NAME_SZ])
{
	char directory[PATH_MAX] = "", title[NODE_TITLE_SZ];

	read_link(process, "cwd", directory);
	process_title(process, title);
	title[strcspn(title, " ")] = '\0';

	char *script = find_script(process, directory);
	const char *shown = script ?: "";

	if (text_starts_with(shown, directory) && shown[strlen(directory)] == '/')
		shown += strlen(directory) + 1;
	if (strlen(shown) > SHOWN_PATH_MAX_SZ)
		shown = text_basename(shown);

	char *name = must_format("%s%s%s", text_basename(title), script ? " " : "", shown);

	if (title[0])
		mask_copy(MASK_NAME, out, SERVICE_NAME_SZ, name);
	free(name);
	free(script);
}
