/* The tables for npm packages, in the order in which they are tried. */
#pragma once

#define PACKAGE_TABLES(X)
