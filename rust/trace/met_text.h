/* SPDX-License-Identifier: GPL-2.0 */
/* A string of known length in an event. The kernel's own macros for that change between releases. */

#ifndef MET_TEXT_H
#define MET_TEXT_H

#define MET_TEXT(field, len) __dynamic_array(char, field, (len) + 1)

#define MET_ASSIGN_TEXT(field, text, len) do {		\
	memcpy(__get_str(field), text, len);		\
	__get_str(field)[len] = '\0';			\
} while (0)

#endif /* MET_TEXT_H */
