#include "userspace/target/inspector_flags.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "core/file.h"
#include "core/text.h"

#define STRINGS_MAX_SZ (8 * MIB)
#define FLAG_NAME_SZ 32

static const char *const address_flags[] = { "--inspect",      "--inspect-brk", "--inspect-wait",
					     "--inspect-port", "--debug-port",	NULL };
/* The common flags whose value may be the next word, which is then not the script. */
static const char *const flags_with_value[] = { "--inspect-port",
						"--debug-port",
						"--inspect-publish-uid",
						"-r",
						"--require",
						"--import",
						"--loader",
						"--experimental-loader",
						"-e",
						"--eval",
						"-p",
						"--print",
						"-C",
						"--conditions",
						"--env-file",
						"--input-type",
						"--title",
						NULL };
/* The beginnings of the flags that read further flags from a file, and of the inspector's own. */
static const char *const file_flags[] = { "--env-file", "--experimental-config-file",
					  "--experimental-default-config", "--config-file", NULL };
static const char *const inspector_prefixes[] = { "--inspect", "--debug", NULL };
static const char *const evaluating_flags[] = { "-", "-e", "--eval", "-p", "--print", "-pe", NULL };

struct flag_reader {
	struct inspector_flags *flags;
	char awaiting[FLAG_NAME_SZ]; /* the flag that the next word is the value of */
	bool evaluates; /* so there is no script */
};

static bool is_among(const char *name, const char *const *names)
{
	while (*names && !text_equals(name, *names))
		names++;
	return *names != NULL;
}

static bool starts_like_one_of(const char *name, const char *const *prefixes)
{
	while (*prefixes && !text_starts_with(name, *prefixes))
		prefixes++;
	return *prefixes != NULL;
}

/* HOST, PORT or HOST:PORT, with an IPv6 address in brackets. */
static void take_address(struct inspector_flags *flags, const char *text)
{
	const char *colon = strrchr(text, ':');
	const char *digits = colon ? colon + 1 : text;
	size_t host_sz = strlen(text);

	if (*digits && !digits[strspn(digits, "0123456789")]) {
		flags->port = (uint16_t)strtoul(digits, NULL, 10);
		host_sz = colon ? (size_t)(colon - text) : 0;
	}
	if (host_sz > 2 && *text == '[') {
		text++;
		host_sz -= 2;
	}
	if (host_sz)
		snprintf(flags->host, sizeof(flags->host), "%.*s", (int)host_sz, text);
}

static void take_flag(struct inspector_flags *flags, const char *name, const char *value)
{
	if (value && is_among(name, address_flags))
		take_address(flags, value);
	else if (value && text_equals(name, "--inspect-publish-uid"))
		flags->unlisted = !strstr(value, "http");
	else if (text_equals(name, "--disable-sigusr1"))
		flags->signal_disabled = true;
	else if (text_equals(name, "--permission") ||
		 text_equals(name, "--experimental-permission"))
		flags->permission_model = true;
}

/* Node reads an underscore as a hyphen. Returns the length of the name in `word`. */
static size_t copy_name(const char *word, char name[FLAG_NAME_SZ])
{
	size_t name_sz = strcspn(word, "=");

	snprintf(name, FLAG_NAME_SZ, "%.*s", (int)MIN(name_sz, FLAG_NAME_SZ), word);
	for (char *underscore = name; (underscore = strchr(underscore, '_'));)
		*underscore = '-';
	return name_sz;
}

/* False at the script: the words after it are the application's. */
static bool take_word(struct flag_reader *reader, const char *word)
{
	char name[FLAG_NAME_SZ];
	size_t name_sz = copy_name(word, name);

	if (*reader->awaiting) {
		take_flag(reader->flags, reader->awaiting, word);
		*reader->awaiting = '\0';
		return true;
	}
	if (*word != '-' || text_equals(word, "--"))
		return false;
	reader->flags->may_be_incomplete |= starts_like_one_of(name, file_flags);
	reader->evaluates |= is_among(name, evaluating_flags);
	if (!word[name_sz] && is_among(name, flags_with_value))
		memcpy(reader->awaiting, name, sizeof(name));
	else
		take_flag(reader->flags, name, word[name_sz] ? word + name_sz + 1 : NULL);
	return true;
}

static void take_node_options(struct inspector_flags *flags, const char *text)
{
	struct flag_reader reader = { .flags = flags };
	char *words = must_strdup(text), *rest = words;

	for (const char *word; (word = strtok_r(rest, " \"", &rest));)
		take_word(&reader, word);
	free(words);
}

/* Returns the offset at which the flags end. */
static size_t take_command_line(struct flag_reader *reader, const char *cmdline, size_t sz)
{
	size_t at = 0;

	while (at < sz && (!at || take_word(reader, cmdline + at)))
		at += strlen(cmdline + at) + 1;
	return at;
}

const char *node_script_argument(const char *cmdline, size_t cmdline_sz)
{
	struct inspector_flags unused = { 0 };
	struct flag_reader reader = { .flags = &unused };
	size_t at = take_command_line(&reader, cmdline, cmdline_sz);

	if (at < cmdline_sz && text_equals(cmdline + at, "--"))
		at += sizeof("--");
	return at < cmdline_sz && !reader.evaluates ? cmdline + at : NULL;
}

/*
 * A title leaves one word. And what was taken for the script may have been the value of a flag that
 * is not known here, so that more flags follow.
 */
static bool may_hide_flags(const char *cmdline, size_t sz, size_t flags_end)
{
	bool has_arguments = false;

	for (size_t at = 0; at < sz; at += strlen(cmdline + at) + 1) {
		char name[FLAG_NAME_SZ];

		copy_name(cmdline + at, name);
		if (at >= flags_end && (starts_like_one_of(name, file_flags) ||
					starts_like_one_of(name, inspector_prefixes)))
			return true;
		has_arguments |= at && cmdline[at];
	}
	return !has_arguments;
}

void inspector_flags_read(const struct process *process, struct inspector_flags *out)
{
	size_t cmdline_sz = 0, environment_sz = 0;
	int proc_fd = process_proc_fd(process);
	char *cmdline = file_read_at(proc_fd, "cmdline", STRINGS_MAX_SZ, &cmdline_sz);
	char *environment = file_read_at(proc_fd, "environ", STRINGS_MAX_SZ, &environment_sz);

	*out = (struct inspector_flags){ .host = "127.0.0.1", .port = INSPECTOR_PORT_DEFAULT };
	for (size_t at = 0; at < environment_sz; at += strlen(environment + at) + 1) {
		if (text_starts_with(environment + at, "NODE_OPTIONS="))
			take_node_options(out, environment + at + strlen("NODE_OPTIONS="));
		out->is_cluster_worker |= text_starts_with(environment + at, "NODE_UNIQUE_ID=");
	}

	size_t flags_end =
		take_command_line(&(struct flag_reader){ .flags = out }, cmdline, cmdline_sz);

	out->may_be_incomplete |= !environment || may_hide_flags(cmdline, cmdline_sz, flags_end);
	free(cmdline);
	free(environment);
}

bool inspector_host_is_loopback(const char *host)
{
	struct in_addr v4;
	struct in6_addr v6;

	if (inet_pton(AF_INET, host, &v4) == 1)
		return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	if (inet_pton(AF_INET6, host, &v6) == 1)
		return IN6_IS_ADDR_LOOPBACK(&v6);
	return text_equals(host, "localhost");
}
