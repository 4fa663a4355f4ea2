//! How the names of machines and users are looked up.

/// A program that has glibc linked in crashes if a lookup loads one of the machine's own modules, which are made for
/// another glibc. This keeps it to files and DNS. Call it before any other thread starts.
pub fn use_only_built_in_lookups() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[allow(unsafe_code)]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files"), (c"group", c"files")] {
            // SAFETY: <nss.h> declares it so, and both strings are static and end in NUL.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
