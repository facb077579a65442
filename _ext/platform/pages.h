/* What the system says of caches and pages. */
#ifndef TENSOROPS_PAGES_H
#define TENSOROPS_PAGES_H

#include <sys/mman.h>
#include <unistd.h>

#ifdef _SC_LEVEL2_CACHE_SIZE
#define second_level_cache() sysconf(_SC_LEVEL2_CACHE_SIZE)
#else
#define second_level_cache() 0
#endif

#ifdef MADV_HUGEPAGE
#define prefer_huge_pages(memory, size) madvise(memory, size, MADV_HUGEPAGE)
#else
#define prefer_huge_pages(memory, size) 0
#endif

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED 1
#else
#define SANITIZED 0
#endif

#endif
