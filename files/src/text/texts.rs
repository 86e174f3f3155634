//! The cells of one column, kept as text until all of them are known and its type can be chosen.

/// Each cell follows its length: one byte, or [`LONG`] and then four.
#[derive(Clone, Default)]
pub(super) struct Texts(Vec<u8>);

const LONG: u8 = u8::MAX;

impl Texts {
    pub(super) fn push(&mut self, cell: &[u8]) {
        if cell.len() < LONG.into() {
            self.0.push(cell.len() as u8);
        } else {
            self.0.push(LONG);
            self.0.extend((cell.len() as u32).to_ne_bytes());
        }
        self.0.extend_from_slice(cell);
    }

    pub(super) fn prepend(&mut self, cell: &[u8]) {
        let length = self.0.len();
        self.push(cell);
        self.0.rotate_left(length);
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let length = match *rest.split_off_first()? {
                LONG => u32::from_ne_bytes(rest.split_off(..4)?.try_into().ok()?) as usize,
                short => short.into(),
            };
            rest.split_off(..length)
        })
    }

    /// The rows of these columns, as columns.
    pub(super) fn transposed(columns: &[Self], rows: usize) -> Vec<Self> {
        let mut transposed = vec![Self::default(); rows];
        for column in columns {
            transposed
                .iter_mut()
                .zip(column.iter())
                .for_each(|(row, cell)| row.push(cell));
        }
        transposed
    }
}
