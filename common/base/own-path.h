#pragma once

/* Where a file of Cordon's is, given its installed path. The client's programs find each other
 * wherever their tree has been unpacked. Never to be freed. */
const char *own_path(const char *installed);
