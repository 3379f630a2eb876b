//! The `OMP_*` variables, read once, and the control variables that tasks inherit from them.
//!
//! A value that makes no sense gets one warning, and the variable keeps its default.

use std::io::Write;
use std::time::Duration;

use once_cell::race::OnceBox;

use crate::Schedule;

/// The largest team.
pub const MAX_THREADS: u32 = 4096;
/// The deepest nest of teams that have more than one thread.
pub const MAX_ACTIVE_LEVELS: u32 = 255;

const PASSIVE: Duration = Duration::ZERO;
const BRIEF: Duration = Duration::from_micros(200);
const ACTIVE: Duration = Duration::from_millis(200);

/// The control variables of which each task has its own copy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Controls {
    /// The size of the next team.
    pub threads: u32,
    /// The sizes of the teams nested in that one, outermost first. The list belongs to the
    /// settings or to the clause of an enclosing region.
    pub nested_threads: *const [u32],
    pub max_active_levels: u32,
    /// Whether a team may be cut down to the number of processors.
    pub dynamic: bool,
    /// What `schedule(runtime)` means.
    pub schedule: Schedule,
    pub monotonic: bool,
}

/// What holds for the whole process.
#[derive(Debug, PartialEq)]
pub struct Settings {
    /// How many processors the affinity mask and the control group allow.
    pub processors: u32,
    pub thread_limit: Option<u32>,
    pub stack_size: usize,
    /// How long a thread spins before it sleeps.
    pub patience: Duration,
    pub cancellation: bool,
    pub max_task_priority: u32,
    threads: Vec<u32>,
    max_active_levels: u32,
    dynamic: bool,
    schedule: (Schedule, bool),
    display: bool,
}

/// The settings of this process. Initialisation takes no lock, which a `fork` could leave held.
#[inline]
pub fn settings() -> &'static Settings {
    static SETTINGS: OnceBox<Settings> = OnceBox::new();
    SETTINGS.get().unwrap_or_else(|| initialise(&SETTINGS))
}

#[cold]
fn initialise(cell: &'static OnceBox<Settings>) -> &'static Settings {
    let processors = std::thread::available_parallelism().map_or(1, |count| count.get() as u32);
    let variable = |name: &str| Some(std::env::var_os(name)?.to_string_lossy().into_owned());
    let (read, warnings) = Settings::read(processors, variable);
    let first = cell.set(Box::new(read)).is_ok();
    let settings = settings();
    if first {
        warnings.iter().for_each(|warning| report("warning", warning));
        if settings.display {
            settings.display();
        }
    }
    settings
}

/// Writes a line to the standard error stream, if that is open.
pub fn report(severity: &str, message: &str) {
    _ = std::io::stderr().write_all(format!("rvjit: {severity}: {message}\n").as_bytes());
}

/// Ends the process, where OpenMP gives a call no way to fail.
pub fn fatal(message: &str) -> ! {
    report("error", message);
    std::process::abort()
}

impl Settings {
    fn read(processors: u32, variable: impl Fn(&str) -> Option<String>) -> (Self, Vec<String>) {
        const BOOLEAN: &str = "true or false";
        const COUNT: &str = "a whole number";
        const SCHEDULE: &str = "[monotonic: or nonmonotonic:]static, dynamic, guided or auto[,chunk size]";
        let mut reader = Reader { variable, warnings: Vec::new() };

        let threads = reader.get("OMP_NUM_THREADS", "a list of positive numbers", positive_list);
        let threads = threads.unwrap_or(vec![processors]);
        let nested = reader.get("OMP_NESTED", BOOLEAN, boolean).unwrap_or(threads.len() > 1);
        let levels = reader.get("OMP_MAX_ACTIVE_LEVELS", COUNT, count);
        reader.get("OMP_PROC_BIND", "false, as threads are never bound", |text| (text == "false").then_some(()));
        let settings = Self {
            processors,
            thread_limit: reader.get("OMP_THREAD_LIMIT", "a positive number", positive),
            stack_size: reader.get("OMP_STACKSIZE", "a size such as 512K or 16M", size).unwrap_or(8 << 20),
            patience: reader.get("OMP_WAIT_POLICY", "active or passive", patience).unwrap_or(BRIEF),
            cancellation: reader.get("OMP_CANCELLATION", BOOLEAN, boolean).unwrap_or(false),
            max_task_priority: reader.get("OMP_MAX_TASK_PRIORITY", COUNT, count).unwrap_or(0),
            threads,
            max_active_levels: levels.unwrap_or(if nested { u32::MAX } else { 1 }).min(MAX_ACTIVE_LEVELS),
            dynamic: reader.get("OMP_DYNAMIC", BOOLEAN, boolean).unwrap_or(false),
            schedule: reader.get("OMP_SCHEDULE", SCHEDULE, schedule).unwrap_or((Schedule::Static, false)),
            display: reader.get("OMP_DISPLAY_ENV", "true, false or verbose", display).unwrap_or(false),
        };
        (settings, reader.warnings)
    }

    /// The control variables with which a host thread starts.
    pub fn controls(&'static self) -> Controls {
        Controls {
            threads: self.threads[0],
            nested_threads: &self.threads[1..],
            max_active_levels: self.max_active_levels,
            dynamic: self.dynamic,
            schedule: self.schedule.0,
            monotonic: self.schedule.1,
        }
    }

    /// Prints the settings in the form that OpenMP prescribes.
    pub fn display(&self) {
        let boolean = |value: bool| value.to_string().to_ascii_uppercase();
        let modifier = if self.schedule.1 { "MONOTONIC:" } else { "" };
        let schedule = match self.schedule.0 {
            Schedule::Static => "STATIC".into(),
            Schedule::Chunked(chunk) => format!("STATIC,{chunk}"),
            Schedule::Dynamic(chunk) => format!("DYNAMIC,{chunk}"),
            Schedule::Guided(chunk) => format!("GUIDED,{chunk}"),
            Schedule::Automatic => "AUTO".into(),
        };
        let variables = [
            ("OMP_CANCELLATION", boolean(self.cancellation)),
            ("OMP_DISPLAY_ENV", boolean(self.display)),
            ("OMP_DYNAMIC", boolean(self.dynamic)),
            ("OMP_MAX_ACTIVE_LEVELS", self.max_active_levels.to_string()),
            ("OMP_MAX_TASK_PRIORITY", self.max_task_priority.to_string()),
            ("OMP_NESTED", boolean(self.max_active_levels > 1)),
            ("OMP_NUM_THREADS", self.threads.iter().map(u32::to_string).collect::<Vec<_>>().join(",")),
            ("OMP_PROC_BIND", boolean(false)),
            ("OMP_SCHEDULE", format!("{modifier}{schedule}")),
            ("OMP_STACKSIZE", format!("{}K", self.stack_size.div_ceil(1024))),
            ("OMP_THREAD_LIMIT", self.thread_limit.unwrap_or(i32::MAX as u32).to_string()),
            ("OMP_WAIT_POLICY", if self.patience == ACTIVE { "ACTIVE" } else { "PASSIVE" }.into()),
        ];
        let lines = variables.map(|(name, value)| format!("  [host] {name}='{value}'\n")).concat();
        let title = "OPENMP DISPLAY ENVIRONMENT";
        _ = write!(std::io::stderr().lock(), "{title} BEGIN\n  _OPENMP='201811'\n{lines}{title} END\n");
    }
}

struct Reader<F> {
    variable: F,
    warnings: Vec<String>,
}

impl<F: Fn(&str) -> Option<String>> Reader<F> {
    /// Parses a variable, in which case and surrounding space do not matter. Empty means unset.
    fn get<T>(&mut self, name: &str, expected: &str, parse: fn(&str) -> Option<T>) -> Option<T> {
        let text = (self.variable)(name).filter(|text| !text.trim().is_empty())?;
        let value = parse(&text.trim().to_ascii_lowercase());
        if value.is_none() {
            self.warnings.push(format!("ignoring {name}={text:?}: expected {expected}"));
        }
        value
    }
}

fn boolean(text: &str) -> Option<bool> {
    match text {
        "true" | "1" | "on" | "yes" => Some(true),
        "false" | "0" | "off" | "no" => Some(false),
        _ => None,
    }
}

fn display(text: &str) -> Option<bool> {
    (text == "verbose").then_some(true).or(boolean(text))
}

fn count(text: &str) -> Option<u32> {
    text.trim().parse::<i32>().ok()?.try_into().ok()
}

fn positive(text: &str) -> Option<u32> {
    count(text).filter(|&value| value > 0)
}

fn positive_list(text: &str) -> Option<Vec<u32>> {
    text.split(',').map(positive).collect()
}

fn patience(text: &str) -> Option<Duration> {
    match text {
        "active" => Some(ACTIVE),
        "passive" => Some(PASSIVE),
        _ => None,
    }
}

fn size(text: &str) -> Option<usize> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let shift = match unit.trim() {
        "b" => 0,
        "" | "k" | "kb" => 10,
        "m" | "mb" => 20,
        "g" | "gb" => 30,
        _ => return None,
    };
    digits.parse::<usize>().ok()?.checked_mul(1 << shift).filter(|bytes| (1..1 << 56).contains(bytes))
}

fn schedule(text: &str) -> Option<(Schedule, bool)> {
    let (modifier, text) = text.split_once(':').unwrap_or(("nonmonotonic", text));
    let monotonic = match modifier.trim() {
        "monotonic" => true,
        "nonmonotonic" => false,
        _ => return None,
    };
    let (kind, chunk) = match text.split_once(',') {
        Some((kind, chunk)) => (kind, positive(chunk)?),
        None => (text, 0),
    };
    let kind = ["static", "dynamic", "guided", "auto"].iter().position(|&name| name == kind.trim())?;
    Some((Schedule::from_kind(kind as u32 + 1, chunk.into())?, monotonic))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, value: &str) -> (Settings, Vec<String>) {
        Settings::read(6, |wanted| (wanted == name).then(|| value.into()))
    }

    #[test]
    fn values_may_have_any_case_and_spacing() {
        assert_eq!(read("OMP_SCHEDULE", " Monotonic : GUIDED , 7\r").0.schedule, (Schedule::Guided(7), true));
        assert_eq!(read("OMP_NUM_THREADS", "4, 2").0.threads, [4, 2]);
        assert_eq!(read("OMP_STACKSIZE", "10 M").0.stack_size, 10 << 20);
        assert_eq!(read("OMP_STACKSIZE", "2000").0.stack_size, 2000 << 10);
        assert_eq!(read("OMP_NUM_THREADS", " "), read("", ""));
    }

    #[test]
    fn a_list_of_team_sizes_enables_nesting() {
        assert_eq!(read("OMP_NUM_THREADS", "4").0.max_active_levels, 1);
        assert_eq!(read("OMP_NUM_THREADS", "4,2").0.max_active_levels, MAX_ACTIVE_LEVELS);
    }

    #[test]
    fn a_bad_value_gets_one_warning_and_the_default() {
        let names = "NUM_THREADS NESTED MAX_ACTIVE_LEVELS PROC_BIND THREAD_LIMIT STACKSIZE WAIT_POLICY CANCELLATION \
                     MAX_TASK_PRIORITY DYNAMIC SCHEDULE DISPLAY_ENV";
        for name in names.split(' ').map(|name| format!("OMP_{name}")) {
            for value in ["-1", "4,", "dynamic,0", "99999999999999999999", "17179869183g", "zwölf\n\x1b"] {
                let (settings, warnings) = read(&name, value);
                assert_eq!(settings, read("", "").0, "{name}={value}");
                let [warning] = &warnings[..] else { panic!("{name}={value}: {warnings:?}") };
                assert!(warning.contains(&name) && !warning.contains(char::is_control), "{warning}");
            }
        }
    }
}
