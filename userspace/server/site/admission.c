/* Decides who may use the site: checks each request's Host header and token. */
#include "userspace/server/site/site.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/memops.h>
#include <sys/random.h>

#include "core/file.h"
#include "core/text.h"

#define TOKEN_MIN_SZ 16
#define RANDOM_TOKEN_SZ 20
/* What both a header and a URL's fragment can carry. */
#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/="
#define BLANKS " \t\r\n"
#define SCHEME "Bearer "

static int take_token(struct admission *admission, const char *text, const char *path,
		      struct diag *d)
{
	text += text_bom_sz(text);
	text += strspn(text, BLANKS);

	size_t sz = strspn(text, TOKEN_CHARACTERS);

	if (sz < TOKEN_MIN_SZ || sz >= TOKEN_SZ || text[sz + strspn(text + sz, BLANKS)])
		return diag_fail(
			d, -EINVAL,
			"%.200s holds no token; put one line into it, of %d to %d letters, "
			"digits or -._~+/=, with no quotes",
			path, TOKEN_MIN_SZ, TOKEN_SZ - 1);
	memcpy(admission->token, text, sz);
	return 0;
}

int admission_read_token(struct admission *admission, const char *path, struct diag *d)
{
	size_t sz = 0;
	char *text = file_read_at(AT_FDCWD, path, MIB, &sz);

	if (!text)
		return diag_fail(d, -errno,
				 "cannot read %.200s: %s; give a file that holds the token", path,
				 strerror(errno));

	int err = file_refuse_utf16(text, sz, path, d) ?: take_token(admission, text, path, d);

	free(text);
	return err;
}

int admission_make_token(struct admission *admission, struct diag *d)
{
	uint8_t random[RANDOM_TOKEN_SZ];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return diag_fail(d, -EIO, "cannot make a token: %s; give --token-file",
				 strerror(errno));
	base16_encode_update(admission->token, sizeof(random), random);
	return 0;
}

/* Guards against DNS rebinding: another site's page can reach us only under that site's name. */
static bool is_our_name(const struct admission *admission, const char *name)
{
	char *with_port = must_format("%s:0", name);
	struct listen_address address;
	bool ours = *name && !listen_address_parse("", with_port, &address, &(struct diag){ 0 }) &&
		    (!admission->loopback_only || listen_address_is_loopback(&address));

	free(with_port);
	array_for_each(known, &admission->host_names)
		ours |= strcasecmp(name, *known) == 0;
	return ours;
}

static int refuse(struct exchange *exchange, int status, const char *why)
{
	fputs(why, exchange_body(exchange));
	return status;
}

/* The port does not count, since a tunnel changes it. */
int admission_check_host(const struct admission *admission, struct exchange *exchange)
{
	const char *header = exchange_header(exchange, "Host");

	if (!header)
		return refuse(exchange, STATUS_BAD_REQUEST, "the request has no Host; add one");

	char *name = must_strdup(header), *colon = strrchr(name, ':');

	if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
		*colon = '\0';

	bool ours = is_our_name(admission, name);

	free(name);
	return ours ? STATUS_OK
		    : refuse(exchange, STATUS_FORBIDDEN,
			     "this server does not answer to that name; use its address, or start "
			     "it with --allow-host NAME");
}

/* Takes the same time whatever the token is, and however much of it was guessed. */
static bool bears_token(const struct admission *admission, const char *authorization)
{
	char given[TOKEN_SZ] = "";

	if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0 ||
	    strlen(authorization + strlen(SCHEME)) >= TOKEN_SZ)
		return false;
	snprintf(given, sizeof(given), "%s", authorization + strlen(SCHEME));
	return memeql_sec(given, admission->token, TOKEN_SZ);
}

int admission_check_reader(const struct admission *admission, struct exchange *exchange)
{
	const char *site = exchange_header(exchange, "Sec-Fetch-Site");

	/* Another site's page could not read the answer, but could keep us busy. */
	if (site && !text_equals(site, "same-origin") && !text_equals(site, "none"))
		return refuse(exchange, STATUS_FORBIDDEN,
			      "another site made this request; open the server's own page");
	if (bears_token(admission, exchange_header(exchange, "Authorization")))
		return STATUS_OK;
	exchange_add_header(exchange, "WWW-Authenticate", "Bearer");
	return refuse(exchange, STATUS_UNAUTHORIZED,
		      "the token is missing or wrong; give the one that `loopscope serve` printed, "
		      "or that is in its --token-file");
}
