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
#include "userspace/target/kubernetes.h"
#include "userspace/target/node_process.h"

#define MANIFEST_MAX_SZ (256 * KIB)
#define STRINGS_MAX_SZ (256 * KIB)
/* Kubernetes adds several variables for each Service of the namespace. */
#define ENVIRONMENT_MAX_SZ (2 * MIB)
#define LEVELS_MAX 12
#define PATH_FOLDERS_MAX 32
#define SHOWN_PATH_MAX_SZ 48

/* As the process was started with it. */
struct environment {
	char *text;
	size_t sz;
};

static const char *variable(const struct environment *environment, const char *name)
{
	const char *text = environment->text;

	for (size_t at = 0; text && at < environment->sz; at += strlen(text + at) + 1)
		if (text_starts_with(text + at, name) && text[at + strlen(name)] == '=')
			return text + at + strlen(name) + 1;
	return NULL;
}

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
	char *text = process_read_file(process, path, MANIFEST_MAX_SZ);
	cJSON *manifest = cJSON_Parse(text);
	const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(manifest, "name"));
	bool found = name && *name;

	if (found)
		text_copy_valid(out, SERVICE_NAME_SZ, name);
	cJSON_Delete(manifest);
	free(text);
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
static bool find_titled_tool(const struct process *process, const char *search_path,
			     const char *word, char out[SERVICE_NAME_SZ])
{
	char *command = must_strdup(word), *list = must_strdup(search_path ?: "");
	char *folders = search_path ? list : NULL;
	size_t tried_cnt = 0;
	bool found = false;

	for (char *letter = command; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	while (folders && !found && tried_cnt++ < PATH_FOLDERS_MAX) {
		char *path = must_format("%s/%s", strsep(&folders, ":"), command);

		found = is_file(process, path, "") && find_package_name(process, path, out) &&
			text_equals(out, command);
		free(path);
	}
	free(command);
	free(list);
	return found;
}

static void name_by_program(const struct process *process, const char *search_path,
			    char out[SERVICE_NAME_SZ])
{
	char directory[PATH_MAX] = "", title[NODE_TITLE_SZ];
	bool has_directory = read_link(process, "cwd", directory);
	char *script = find_script(process, directory);

	process_title(process, title);
	title[strcspn(title, " ")] = '\0';

	const char *program = text_basename(title);
	bool found = script ? find_package_name(process, script, out)
			    : (!text_equals(program, "node") &&
			       find_titled_tool(process, search_path, program, out)) ||
				      (has_directory && find_package_name(process, directory, out));

	if (!found)
		mask_copy(MASK_NAME, out, SERVICE_NAME_SZ,
			  script ? text_basename(script) : program);
	free(script);
}

/* pm2 calls an app that was given no name after its script, without the ending. */
static bool is_default_app_name(const char *name, const char *script)
{
	const char *file = text_basename(script), *dot = strrchr(file, '.');

	return text_starts_with(file, name) && file + strlen(name) == (dot ?: strchr(file, '\0'));
}

/* In fork mode each of the app's settings is a variable. In cluster mode they are one, as JSON. */
static bool find_pm2_app(const struct environment *environment, bool takes_default,
			 char out[SERVICE_NAME_SZ])
{
	cJSON *settings = cJSON_Parse(variable(environment, "pm2_env"));
	const char *name = variable(environment, "name");
	const char *script = variable(environment, "pm_exec_path");

	if (settings) {
		name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(settings, "name"));
		script = cJSON_GetStringValue(
			cJSON_GetObjectItemCaseSensitive(settings, "pm_exec_path"));
	}

	bool found =
		name && *name && script && (takes_default || !is_default_app_name(name, script));

	if (found)
		mask_copy(MASK_NAME, out, SERVICE_NAME_SZ, name);
	cJSON_Delete(settings);
	return found;
}

void service_name_find(const struct process *process, char out[SERVICE_NAME_SZ], struct pod *pod)
{
	struct environment environment = { 0 };
	char workload[POD_NAME_SZ];

	environment.text = file_read_at(process_proc_fd(process), "environ", ENVIRONMENT_MAX_SZ,
					&environment.sz);
	pod_find(process, pod, workload);
	/* The apps of many workloads would all be called "index". */
	if (!find_pm2_app(&environment, !workload[0], out)) {
		if (workload[0])
			text_copy_valid(out, SERVICE_NAME_SZ, workload);
		else
			name_by_program(process, variable(&environment, "PATH"), out);
	}
	free(environment.text);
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
