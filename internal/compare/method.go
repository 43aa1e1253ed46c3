package compare

// noteMethods says where any measurement was made by another version of the method than the latest.
func (c *Cell) noteMethods(all []measurement) {
	latest := last(all).MethodVersion()
	for _, m := range all {
		if m.MethodVersion() != latest {
			c.note(Pass, "it was measured by method %d and then by method %d, "+
				"so a change may come from inferbench and not from the server", m.MethodVersion(), latest)
		}
	}
}
