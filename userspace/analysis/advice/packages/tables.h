/* The tables for npm packages, in the order in which they are tried. */
#pragma once

/* Those that call others come first: an ORM before a validator, and both before lodash. */
// clang-format off
#define PACKAGE_TABLES(X) \
	X(database_advice) \
	X(graphql_advice) \
	X(telemetry_advice) \
	X(web_advice) \
	X(validator_advice) \
	X(auth_advice) \
	X(date_advice) \
	X(template_advice) \
	X(parser_advice) \
	X(utility_advice)
// clang-format on
