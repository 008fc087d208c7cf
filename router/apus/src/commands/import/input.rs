//! The old broker's files, and places in them.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::rc::Rc;

const MAX_FILE_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    file: Rc<str>,
    line: Option<usize>,
}

impl Place {
    pub fn whole(path: &Path) -> Self {
        Self { file: path.display().to_string().into(), line: None }
    }

    pub fn at(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line: Some(line) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.file)?;
        self.line.iter().try_for_each(|line| write!(formatter, ":{line}"))
    }
}

pub struct Input {
    pub place: Place,
    /// Its lines end in `\n`.
    pub text: String,
}

impl Input {
    pub fn read(path: &Path) -> Result<Self, (Place, String)> {
        let place = Place::whole(path);
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| (place.clone(), format!("cannot read it: {error}")))?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err((place, format!("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)));
        }
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            (place.at(line), "this is not UTF-8 text; save the file as UTF-8".to_owned())
        })?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        Ok(Self { place, text })
    }

    /// Like `read`, for a file without which the import would be wrong.
    pub fn require(path: &Path) -> Result<Self, String> {
        Self::read(path).map_err(|(place, problem)| format!("{place}: {problem}"))
    }

    /// The lines that are neither blank nor `#` comments, trimmed.
    pub fn statements(&self) -> impl Iterator<Item = (Place, &str)> {
        let lines = (1..).zip(self.text.lines().map(str::trim));
        lines
            .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
            .map(|(number, line)| (self.place.at(number), line))
    }
}
