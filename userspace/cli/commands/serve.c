/* `loopscope serve`: a web interface over a folder of recordings. */
#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/host.h"
#include "core/text.h"
#include "core/typed/typed.h"
#include "userspace/cli/commands.h"
#include "userspace/cli/console.h"
#include "userspace/cli/options/common_options.h"
#include "userspace/server/site/site.h"

#define ADDRESS_DEFAULT "7420"

struct serve_settings {
	const char *path, *address, *token_path;
	struct admission admission;
	char host[HOST_NAME_SZ];
};

enum {
	OPTION_LISTEN = OPTION_LONG_ONLY,
	OPTION_TOKEN,
	OPTION_TOKEN_FILE,
	OPTION_ALLOW_HOST
};

static int take_option(void *settings, int option, const char *value, struct diag *d)
{
	struct serve_settings *out = settings;

	if (option == OPTION_TOKEN)
		return diag_fail(d, -EINVAL,
				 "--token is not an option, since every user can read a command "
				 "line; put the token into a file, and give --token-file");
	if (option == OPTION_LISTEN)
		out->address = value;
	else if (option == OPTION_TOKEN_FILE)
		out->token_path = value;
	else if (*value && !strpbrk(value, ":/ *"))
		*array_push(&out->admission.host_names) = value;
	else
		return diag_fail(
			d, -EINVAL,
			"--allow-host cannot be '%.60s'; give one name with no port, such as "
			"stalls.example.com",
			value);
	return 0;
}

static const struct option_group own_options = {
	(const struct option[]){
		{ "listen", required_argument, NULL, OPTION_LISTEN },
		/* Else it would abbreviate --token-file, and an error would show the secret. */
		{ "token", optional_argument, NULL, OPTION_TOKEN },
		{ "token-file", required_argument, NULL, OPTION_TOKEN_FILE },
		{ "allow-host", required_argument, NULL, OPTION_ALLOW_HOST },
		{ 0 },
	},
	"      --listen ADDR:PORT  where to listen; a bare PORT is on loopback (" ADDRESS_DEFAULT
	")\n"
	"      --token-file FILE   require its token, instead of one that is made and printed\n"
	"      --allow-host NAME   also answer to this name, as behind a proxy\n",
	take_option,
};

static const char usage[] = "Usage: loopscope serve [OPTIONS] DIR\n\n"
			    "Shows all the recordings under a folder in a browser, until Ctrl-C.\n"
			    "It only reads them, and needs no root.\n";

static int parse(int argc, char **argv, struct serve_settings *out, struct diag *d)
{
	const struct option_use uses[] = { { &own_options, out }, { &unmasked_option, NULL } };
	int err = options_parse(argc, argv, usage, uses, ARRAY_SIZE(uses), d);

	if (!err && argc - optind != 1)
		return diag_fail(
			d, -EINVAL,
			"serve takes one folder; give the one where the recordings were gathered");
	out->path = argv[optind];
	return err;
}

/* systemd names the stream by its device and inode. */
static bool is_journal(const struct stat *status)
{
	char *name = must_format("%ju:%ju", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
	bool same = text_equals(getenv("JOURNAL_STREAM"), name);

	free(name);
	return same;
}

/* Fails if other users could read standard error, where the token will be printed. */
static int keep_stderr_private(struct diag *d)
{
	struct stat status;

	if (fstat(STDERR_FILENO, &status))
		return 0;

	bool is_shared_file = S_ISREG(status.st_mode) && status.st_mode & (S_IRGRP | S_IROTH);

	if (is_journal(&status) ||
	    (is_shared_file && fchmod(STDERR_FILENO, status.st_mode & S_IRWXU)))
		return diag_fail(d, -EPERM,
				 "standard error goes to a log that other users can read, so no "
				 "token is printed there; give --token-file");
	if (is_shared_file)
		print_notice("", "this log holds the token, so now only its owner may read it");
	return 0;
}

static int read_token(struct serve_settings *settings, struct diag *d)
{
	int err = admission_read_token(&settings->admission, settings->token_path, d);
	struct stat status;

	if (!err && !stat(settings->token_path, &status) && status.st_mode & S_IROTH)
		print_notice("warning: ",
			     "the --token-file is readable by all users; chmod 600 it");
	return err;
}

static int set_up_admission(struct serve_settings *settings, const struct listen_address *address,
			    struct diag *d)
{
	struct admission *admission = &settings->admission;

	admission->loopback_only = listen_address_is_loopback(address);
	if (!admission->loopback_only) {
		host_name(settings->host);
		*array_push(&admission->host_names) = settings->host;
	}
	if (settings->token_path)
		return read_token(settings, d);
	return keep_stderr_private(d) ?: admission_make_token(admission, d);
}

/* A browser sends no fragment, so the token is in no proxy's log and no Referer. */
static void announce(const struct serve_settings *settings, const struct web_site *site)
{
	fputs("Serving ", stderr);
	terminal_put(stderr, settings->path);
	fprintf(stderr, " at http://%s/", listen_address_text(site_address(site)).text);
	if (!settings->token_path)
		fprintf(stderr, "#token=%s", settings->admission.token);
	fputs(" until Ctrl-C\n", stderr);
}

static int serve(struct serve_settings *settings, struct diag *d)
{
	struct listen_address address;
	struct web_site *site;
	int err = listen_address_parse("--listen", typed_lower(settings->address).text, &address, d)
			  ?: set_up_admission(settings, &address, d);

	if (err)
		return err;

	struct pollfd stop = { .fd = stops_hold(), .events = POLLIN };

	err = site_open(settings->path, &address, &settings->admission, &site, d);
	if (!err) {
		announce(settings, site);
		while (poll(&stop, 1, -1) < 0 && errno == EINTR)
			;
	}
	stops_release(stop.fd);
	if (!err)
		site_free(site);
	return err;
}

int serve_command(int argc, char **argv)
{
	struct serve_settings settings = { .address = ADDRESS_DEFAULT };
	struct diag d;
	int result = parse(argc, argv, &settings, &d) ?: serve(&settings, &d);

	array_free(&settings.admission.host_names);
	return status_after(result, &d);
}
