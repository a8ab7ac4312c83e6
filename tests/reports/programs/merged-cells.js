// Builds a spreadsheet with one merged range in each row.
'use strict';

const { Workbook } = require('exceljs');
const drive = require('../drive');

function addLine(sheet, line) {
  sheet.addRow([`Item ${line}`, null, line * 3]);
  sheet.mergeCells(line, 1, line, 2); // guilty
}

drive(() => {
  const sheet = new Workbook().addWorksheet('Items');
  for (let line = 1; line <= 1400; line++) addLine(sheet, line);
});
