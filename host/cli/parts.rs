//! One `.npy` file of which each rank writes some rows. Rank 0 makes it, and puts it in place when all are done.

use std::ffi::OsStr;
use std::path::Path;

use tuplewise_files::{Shape, UntypedWriter, ValueType, Words};

use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::ranks;

impl Output {
    /// Whether ranks can write their parts of a table here, or else why not.
    pub fn takes_parts(&self) -> std::result::Result<(), &'static str> {
        match self.holds_words() && !self.is_discarded() {
            true => Err("ranks can share only the writing of a .npy file"),
            false => Ok(()),
        }
    }

    /// As [`Output::untyped_table`], for this rank's rows, which follow those of the rank before.
    pub fn part(
        &self,
        value_type: ValueType,
        mine: Shape,
        header: Option<&Words>,
    ) -> Result<Option<UntypedWriter>> {
        let team = ranks::team();
        let Some(file) = self.file.as_ref().filter(|_| !team.is_alone()) else {
            return self.untyped_table(value_type, mine, header);
        };
        let (rows, _) = mine.rows_and_width();
        let all_rows = team.gather(vec![rows])?;
        let (before, whole) = (
            all_rows[..team.place().0].iter().sum(),
            mine.with_rows(all_rows.iter().sum()),
        );

        let first = self.untyped_table(value_type, whole, header)?;
        let path = first.as_ref().and_then(UntypedWriter::temporary_path);
        let path = team.gather(path.map_or(Vec::new(), |path| {
            path.as_os_str().as_encoded_bytes().into()
        }))?;
        // SAFETY: the same program encoded it.
        let path = Path::new(unsafe { OsStr::from_encoded_bytes_unchecked(&path) });
        let writer = first.map_or_else(|| UntypedWriter::join(value_type, path, whole), Ok);
        let writer = writer.and_then(|writer| writer.only(before..before + rows));
        let writer = writer.map_err(|error| {
            Failure::Job(format!(
                "cannot write {}: {error}; its folder must be one that all ranks share",
                file.path().display()
            ))
        })?;
        Ok(Some(writer))
    }

    /// Ends a table from [`Output::part`].
    pub fn finish_part(&self, mut writer: Option<UntypedWriter>) -> Result<()> {
        let finish = |writer: Option<UntypedWriter>| {
            writer
                .map_or(Ok(()), UntypedWriter::finish)
                .map_err(|error| self.failure(&error))
        };
        finish(writer.take_if(|_| !ranks::is_first()))?;
        ranks::team().meet()?;
        finish(writer)
    }
}
