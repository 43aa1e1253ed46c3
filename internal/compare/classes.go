package compare

// compareClasses compares each class of a mix as a cell of its own.
func (o Options) compareClasses(base, next []measurement) []*Cell {
	var cells []*Cell
	for _, class := range last(next).Classes {
		was, is := ofClass(base, class.Name), ofClass(next, class.Name)
		if was == nil {
			continue // The whole cell says what the base lacks.
		}
		o.inClass = true
		cell := o.compareCell(was, is)
		cell.Name += " class=" + class.Name
		cell.Class = class.Name
		cells = append(cells, cell)
	}
	return cells
}

// ofClass leaves out the measurements that lack the class.
func ofClass(all []measurement, name string) []measurement {
	var own []measurement
	for _, m := range all {
		if class := m.Class(name); class != nil {
			own = append(own, measurement{Cell: new(m.OfClass(*class)), run: m.run, class: name})
		}
	}
	return own
}

// gates leaves throughput out for a class. Its share is fixed, so the whole's test says it all.
func (o Options) gates() [][]string {
	if o.inClass {
		return defaultGates[1:]
	}
	return defaultGates
}
