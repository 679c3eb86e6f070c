/* Whole searches in a fake lab. */
#pragma once

#include "search/strategy.h"
#include "tests/support/fake_lab.h"

/* The winner of a search and its finals; `seconds` may be INFINITY. Fails the test if there is none. */
Winner fake_search(FakeLab *fake, const Problem *problem, const Pins *pins, Strategy strategy,
                   double seconds);

/* Fails the test if the text is malformed. */
Pins pins_of(const char *text);
