//! Checks what a user's reduction is given, and the order in which its states are combined.

use equipment::devices::PROBE_KERNELS;
use probe::columns::{Audit, Findings};
use tuplewise::{Device, Table};

use super::by_key::{Order, groups_of, ordered};
use super::reference::Value;
use super::sample::{Layout, Sample};

pub const AUDIT: Audit = Audit { salt: 0x5eed };

pub fn with_kernels(device: &Device) -> Device {
    device.clone().with_kernels(PROBE_KERNELS).unwrap()
}

impl<T: Value + Into<f64>> Sample<T> {
    /// Checks all but the order, for these rows of a column.
    #[track_caller]
    fn check_findings(&self, found: Findings, column: usize, rows: impl Iterator<Item = usize>) {
        let (mut count, mut marks, mut first_row) = (0, 0_u64, u64::MAX);
        for row in rows.filter(|&row| self.has(row, column)) {
            let value = self.values[row * self.width + column].into();
            count += 1;
            marks = marks.wrapping_add(AUDIT.mark(value, (row as u64, column as u64)));
            first_row = first_row.min(row as u64);
        }
        assert_eq!(
            (found.count, found.marks, found.first_row),
            (count, marks, first_row),
            "column {column} of {} x {}",
            self.rows,
            self.width
        );
    }

    /// Checks the CPU with the reference, and that each layout on the device has the CPU's order.
    pub fn audit(&self, device: &Device, layouts: &[Layout]) -> Vec<Findings> {
        let (cpu, mut expected) = (&Device::cpu(), Vec::new());
        self.lay_out(cpu, Layout::ByRows, &mut |table| {
            expected = self.job(cpu, table).fold(AUDIT).unwrap();
        });
        assert_eq!(expected.len(), self.width);
        for (column, &found) in expected.iter().enumerate() {
            self.check_findings(found, column, 0..self.rows);
        }
        let device = &with_kernels(device);
        for &layout in layouts {
            self.lay_out(device, layout, &mut |table| {
                let found = self.job(device, table).fold(AUDIT).unwrap();
                assert!(
                    found == expected,
                    "{} x {} {layout:?}",
                    self.rows,
                    self.width
                );
            });
        }
        expected
    }

    /// The same by key.
    pub fn audit_by(
        &self,
        device: &Device,
        layouts: &[Layout],
        keys: &[u32],
        order: Order,
    ) -> Vec<Vec<Findings>> {
        let groups = groups_of(keys, order);
        let fold = |device: &Device, table: Table<T>| {
            let found = ordered(self.job(device, table).by(keys), order)
                .fold(AUDIT)
                .unwrap();
            assert_eq!(found.count, groups.len());
            assert!(
                found
                    .keys
                    .into_vec()
                    .unwrap()
                    .iter()
                    .eq(groups.iter().map(|(key, _)| key))
            );
            found.values
        };
        let (cpu, mut expected) = (&Device::cpu(), Vec::new());
        self.lay_out(cpu, Layout::ByRows, &mut |table| {
            expected = fold(cpu, table)
        });
        assert_eq!(expected.len(), self.width);
        for (column, of_groups) in expected.iter().enumerate() {
            assert_eq!(of_groups.len(), groups.len());
            for (&found, (_, rows)) in of_groups.iter().zip(&groups) {
                self.check_findings(found, column, rows.iter().copied());
            }
        }
        let device = &with_kernels(device);
        for &layout in layouts {
            self.lay_out(device, layout, &mut |table| {
                assert!(fold(device, table) == expected, "{layout:?} {order:?}");
            });
        }
        expected
    }
}
